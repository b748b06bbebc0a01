"""Open the user's browser without putting the token in a command line, which every account can read."""

import html
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Long enough for a browser's slowest start.
_KEPT_SECONDS = 120
_REDIRECT = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Cropdeck</title>
<meta name="color-scheme" content="light dark"><meta http-equiv="refresh" content="0; url={url}">
<a href="{url}">Open Cropdeck</a>"""


@contextmanager
def browser_at(url: str) -> Iterator[None]:
    """The browser is given a file that only this account can read, and that sends it on to `url`."""
    # Ubuntu's browsers are snaps, which see neither the temporary folder nor the home's hidden folders.
    place = Path.home() if (Path.home() / "snap").is_dir() else None
    folder = tempfile.TemporaryDirectory(prefix="cropdeck-", dir=place, ignore_cleanup_errors=True)
    # Closing the terminal ends the process with no clean-up, so the file does not wait for the end.
    removal = threading.Timer(_KEPT_SECONDS, folder.cleanup)
    with folder:
        page = Path(folder.name, "open.html")
        page.touch(0o600)
        page.write_text(_REDIRECT.format(url=html.escape(url)), encoding="utf-8")
        try:
            removal.start()
            webbrowser.open(page.as_uri())
            yield
        finally:
            removal.cancel()
