"""Pure functions on box tables: link boxes into tracks, move them along a track, and find their overlaps."""
