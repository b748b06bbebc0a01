"""Edits of the list of classes."""

from cropdeck._util.names import composed, is_name
from cropdeck.boxes.table import NO_CLASS, classes_called
from cropdeck.errors import CropdeckError
from cropdeck.project.classes import all_classes, class_names_of, resolve_class, set_class_names
from cropdeck.project.edits.base import BaseEdits, count_boxes
from cropdeck.project.filtering import filter_after_merge
from cropdeck.project.ingest.labels import follow_merge


class ClassEdits(BaseEdits):
    """The other classes keep their ids, so that label files and trained models still agree with the project."""

    def add_class(self, name: str) -> int:
        """Add a class.

        Args:
            name: A name that no other class has.

        Returns:
            Its id, the next after the highest in use.
        """
        with self._step("Add a class") as step:
            class_id = max(all_classes(self._store), default=NO_CLASS) + 1
            name = self._free_name(name, class_id)
            step.label = f"Add class {name}"
            set_class_names(step, {**class_names_of(self._store), class_id: name})
        return class_id

    def rename_class(self, label: int | str, name: str) -> None:
        """Give a class another name.

        Args:
            label: The class. For -1, the unlabelled boxes get a new class of that name.
            name: A name that no other class has.
        """
        if self._is_unlabelled(label):
            with self._store.transaction(f"Name the unlabelled boxes {str(name).strip()}"):
                self.merge_classes(NO_CLASS, self.add_class(name))
            return
        with self._step("Rename a class", "Nothing changed: that is its name already.") as step:
            class_id, old_name = self._class(label)
            name = self._free_name(name, class_id)
            step.label = f"Rename class {old_name} to {name}"
            set_class_names(step, {**class_names_of(self._store), class_id: name})

    def merge_classes(self, label: int | str, into: int | str) -> None:
        """Move every box of one class to another, and drop the first class.

        Args:
            label: The class that goes.
            into: The class that takes its boxes.
        """
        with self._step("Merge classes") as step:
            (class_id, name), (into_id, into_name) = self._class(label), self._class(into)
            if class_id == into_id:
                raise CropdeckError(f"Both classes are {name}. Choose two different classes.")
            step.label = f"Merge class {name} into {into_name}"
            step.is_automatic = True  # It says nothing about any one box.
            step.assign(ids := step.columns.find(class_id=class_id), class_id=into_id)
            self._say("relabelled", f"Moved {count_boxes(ids)} from {name} to {into_name}.")
            names = class_names_of(self._store)
            if names.pop(class_id, None) is not None:
                set_class_names(step, names)
            follow_merge(self._store, step, class_id, into_id if into_id in names else None)
            filter_after_merge(self._store, step, class_id, into_id)

    def _is_unlabelled(self, label: int | str) -> bool:
        with self._store.reading():
            return self._class(label)[0] == NO_CLASS

    def _class(self, label: int | str) -> tuple[int, str]:
        classes = all_classes(self._store)
        class_id = resolve_class(label, classes)
        if class_id not in classes:
            raise CropdeckError(f"There is no class {class_id} in this project. Add the class first.")
        return class_id, classes[class_id]

    def _free_name(self, name: str, class_id: int) -> str:
        if not isinstance(name, str) or not is_name(name.strip()):
            raise CropdeckError(f"A class name is one line of text, not {name!r}.")
        name = composed(name)
        if set(classes_called(name, all_classes(self._store))) - {class_id}:
            raise CropdeckError(f"There is already a class {name!r}. Choose another name, or merge the classes.")
        return name
