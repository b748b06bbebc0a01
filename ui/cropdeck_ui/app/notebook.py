"""Show the page in a notebook cell."""

import json
import secrets
import sys
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "static" / "notebook-cell.js"


def show_inline(url: str, ticket: str, *, height: int, on_every_address: bool) -> None:
    """Put the page in the running cell's output. A script there finds the way to it, which the kernel cannot know.

    The output is saved with the notebook, which others may read, so it holds a ticket and never the token.
    """
    place = f"cropdeck-{secrets.token_hex(8)}"
    options = {"place": place, "url": url, "ticket": ticket, "height": int(height), "onEveryAddress": on_every_address}
    script = SCRIPT.read_text(encoding="utf-8")
    output = (
        f'<div id="{place}" style="width: 100%"><p>Run this cell to show Cropdeck here.</p></div>'
        f"<script>(() => {{\n{script}\nshowCropdeck({json.dumps(options)});\n}})();</script>"
    )
    text = "Cropdeck is running. Its address is the `url` of the app that launch returned."
    sys.modules["IPython"].display.display({"text/html": output, "text/plain": text}, raw=True)
