"""Turn videos and detections into a dataset of crops."""
