"""An export's settings, and how to make batches of its samples."""

from dataclasses import dataclass

from cropdeck._util.options import Option, setting
from cropdeck.crop.settings import TensorForm
from cropdeck.errors import CropdeckError
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.record import SPLITS

_GROUP = "Batches"


def _count(label: str, help: str, minimum: int) -> Option:
    return Option(label=label, help=help, group=_GROUP, kind="integer", minimum=minimum)


@dataclass(frozen=True, kw_only=True)
class LoaderSettings(TensorForm, ExportSettings):
    batch_size: int = setting(32, _count("Batch size", "Crops or clips in a batch.", 1))
    subset: str | None = setting(
        None,
        Option(label="Subset", help="Only this split.", group=_GROUP, kind="choice", choices=SPLITS, optional=True),
    )
    drop_last: bool = setting(
        False, Option(label="Drop last", help="Leave out a last batch that is not full.", group=_GROUP, kind="flag")
    )
    shuffle: bool = setting(
        False, Option(label="Shuffle", help="A new order for each epoch.", group=_GROUP, kind="flag")
    )
    # Not `seed`, which decides the splits: another order must not move val's tracks into train.
    shuffle_seed: int = setting(0, _count("Shuffle seed", "With the epoch, it decides the order.", 0))
    shuffle_buffer: int = setting(
        2048, _count("Shuffle buffer", "How many crops, or frames of clips, are mixed at a time.", 1)
    )
    shard_id: int = setting(0, _count("Shard", "Which of the shards this process takes, from 0.", 0))
    num_shards: int = setting(1, _count("Shards", "How many processes share each epoch, in equal lengths.", 1))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unit == "frame":
            raise CropdeckError(
                "Batches hold crops or clips, and the yolo layout has whole frames. Give layout='classes'."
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
