"""Write a dataset: plan it, split it into independent tasks, run them, then write the manifest."""
