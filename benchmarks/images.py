"""Opening a folder of 100,000 JPEG files, beside Pillow reading each one's size and orientation.

python benchmarks/images.py [--check]
"""

import io
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from cropdeck.video import open_images

IMAGES = 100_000


def main() -> int:
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (64, 48)).save(jpeg := io.BytesIO(), "JPEG", exif=exif)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(IMAGES):
            (folder / f"img_{number}.jpg").write_bytes(jpeg.getvalue())

        started = time.perf_counter()
        video = open_images(folder)
        first_s, saved = time.perf_counter() - started, video.saved_index()
        started = time.perf_counter()
        open_images(folder, saved_index=saved)
        again_s = time.perf_counter() - started

        started = time.perf_counter()
        for path in folder.iterdir():
            with Image.open(path) as image:
                assert (image.size, image.getexif()[0x0112]) == ((video.height, video.width), 6)
        pillow_s = time.perf_counter() - started
    print(f"First open {first_s:.1f} s; with a saved index {again_s:.1f} s; Pillow {pillow_s:.1f} s.")
    print(f"Ratio to Pillow: {first_s / pillow_s:.2f} (target: under 1)")
    return int("--check" in sys.argv and first_s > pillow_s)


if __name__ == "__main__":
    sys.exit(main())
