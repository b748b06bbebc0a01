"""An export's settings, and how to make batches of its samples."""

from dataclasses import dataclass
from typing import Literal

from cropdeck._util.options import setting
from cropdeck.crop.settings import TensorForm
from cropdeck.errors import CropdeckError
from cropdeck.plan.settings import ExportSettings


@dataclass(frozen=True, kw_only=True)
class LoaderSettings(TensorForm, ExportSettings, group="Batches"):
    batch_size: int = setting(32, "Batch size", "Crops or clips in a batch.", minimum=1)
    subset: Literal["train", "val", "test"] | None = setting(None, "Subset", "Only this split.")
    drop_last: bool = setting(False, "Drop last", "Leave out a last batch that is not full.")
    shuffle: bool = setting(False, "Shuffle", "A new order for each epoch.")
    # Not `seed`, which decides the splits: another order must not move val's tracks into train.
    shuffle_seed: int = setting(0, "Shuffle seed", "With the epoch, it decides the order.", minimum=0)
    shuffle_buffer: int = setting(
        2048, "Shuffle buffer", "How many crops, or frames of clips, are mixed at a time.", minimum=1
    )
    shard_id: int = setting(0, "Shard", "Which of the shards this process takes, from 0.", minimum=0)
    num_shards: int = setting(1, "Shards", "How many processes share each epoch, in equal lengths.", minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unit == "frame":
            raise CropdeckError(
                f"Batches hold crops or clips, and the {self.layout} layout has whole frames. Give layout='classes'."
            )
        if self.shard_id >= self.num_shards:
            raise CropdeckError(
                f"shard_id cannot be {self.shard_id}: it counts from 0, and must be below num_shards, "
                f"which is {self.num_shards}."
            )

    def unused(self) -> dict[str, str]:
        for_files = ["format", "quality", "clip_format", "shard_size", "max_gb", "resizer"]
        for_files += ["resume", "overwrite", "new_split"]
        unused = super().unused() | dict.fromkeys(for_files, "on batches, which are not files")
        if not self.needs_pixels:
            unused["ray"] = "on batches, which are cut on this machine"
        if not self.shuffle:
            unused |= dict.fromkeys(("shuffle_seed", "shuffle_buffer"), "without shuffling")
        return unused
