"""What the page's benchmarks share: two cores, Chromium, the tests' page driver, and a verdict."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from support.browser import CHROMIUM_FLAGS, Editor, Server, free_port

__all__ = ["Editor", "Server", "browser_page", "free_port", "timed_to_paint", "use_two_cores", "verdict"]

# From the input event's own time stamp to the first task after the frame in which `isDone` holds has been painted.
STOPWATCH = """([eventName, isDone]) => {
  const done = new Function(`return ${isDone}`);
  window.stopwatch = new Promise((resolve) => addEventListener(eventName, ({ timeStamp }) => {
    const check = () => requestAnimationFrame(() => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => (done() ? resolve(performance.now() - timeStamp) : check());
      port2.postMessage(0);
    });
    check();
  }, { once: true, capture: true }));
}"""


def use_two_cores() -> None:
    """The server and the browser inherit this."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])


@contextmanager
def browser_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        path = shutil.which(os.environ.get("CROPDECK_CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield browser.new_page(viewport={"width": 1440, "height": 900})


@contextmanager
def timed_to_paint(page: Page, times_ms: list[float], event: str, is_done: str) -> Iterator[None]:
    """Append the time from the `event` that the block causes to the paint that makes the expression `is_done` true."""
    page.evaluate(STOPWATCH, [event, is_done])
    yield
    times_ms.append(page.evaluate("window.stopwatch"))


def verdict(rows: list[tuple[str, str, str, bool]]) -> None:
    """Print (what, measured, target, met) rows. With --check, a miss is a non-zero exit."""
    for what, measured, target, met in rows:
        print(f"{'ok  ' if met else 'MISS'} {what:<20} {measured:<58} target: {target}")
    if "--check" in sys.argv and not all(met for *_, met in rows):
        sys.exit(1)
