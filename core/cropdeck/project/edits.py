"""Everything that `project.edit` can do."""

from cropdeck.project.class_edits import ClassEdits
from cropdeck.project.motion_edits import MotionEdits


class Edits(MotionEdits, ClassEdits):
    """Edits of boxes, tracks and classes. Each call is one transaction and one undo step."""
