"""The sink that writes a file for each crop."""

from dataclasses import dataclass
from pathlib import Path

from cropdeck.crop import Image, ImageFormat, encode_image
from cropdeck.export.folder import explained_write_errors


@dataclass(frozen=True)
class CropFiles:
    out: Path
    paths: list[str]
    format: ImageFormat
    quality: int

    def begin(self) -> None:
        for path in self.paths:
            (self.out / path).unlink(missing_ok=True)

    def prepare(self, rows: list[int], crops: list[Image]) -> None:
        for row, crop in zip(rows, crops, strict=True):
            path, encoded = self.out / self.paths[row], encode_image(crop, self.format, self.quality)
            with explained_write_errors(path), path.open("xb") as file:
                file.write(encoded)

    def take(self, prepared: None) -> None: ...

    def finish(self) -> None: ...

    def close(self) -> None: ...
