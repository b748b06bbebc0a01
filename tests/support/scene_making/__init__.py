"""The parts of `support.hard_scenes`: motion, looks, the worlds that they make up, and a detector."""
