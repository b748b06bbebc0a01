"""What leaves a project: the input of an export, label files, spot checks and a notebook's pictures."""
