"""What a project keeps beside its boxes. Each module reads and writes one kind of it."""
