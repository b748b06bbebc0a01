"""Everything that `project.edit` can do."""

from cropdeck.project.box_edits import BoxEdits


class Edits(BoxEdits):
    """Edits of boxes, tracks and classes. Each call is one transaction and one undo step."""
