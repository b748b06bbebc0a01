"""What a source holds: videos and folders of images, with their labels and metadata. Nothing here decodes."""
