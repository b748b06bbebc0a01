"""Show the page in a notebook cell."""

import sys


def show_inline(url: str, height: int) -> None:
    """Put the page in the running cell's output. Outside a notebook, print where it is."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        print(f"Cropdeck is at {url}", file=sys.stderr)
        return
    ipython.display.display(ipython.display.IFrame(url, width="100%", height=height))
