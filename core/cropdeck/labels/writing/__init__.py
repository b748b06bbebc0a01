"""Labels out: one module a format. Each turns boxes into text, and `destination` puts the text in place."""

from cropdeck.labels.writing.formats import WRITTEN_FORMATS, write_labels

__all__ = ["WRITTEN_FORMATS", "write_labels"]
