"""The largest frame that is decoded."""

MAX_SIDE = 16_384
MAX_PIXELS = 8192 * 8192
SIZE_LIMIT = f"The limit is {MAX_SIDE:,} pixels a side and {MAX_PIXELS:,} in all"


def is_too_large(width: int, height: int) -> bool:
    return max(width, height) > MAX_SIDE or width * height > MAX_PIXELS
