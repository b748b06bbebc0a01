"""A real server in its own process, and a page that is driven as a person would drive it."""

import base64
import os
import re
import secrets
import socket
import subprocess
import sys
from contextlib import contextmanager

import cv2
import numpy as np
from playwright.sync_api import expect

# Each new window would load the address bar's own pages, which takes over a second.
ADDRESS_BAR = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,InitialWebUI"
# Our list replaces Playwright's, so it repeats the features that use the network or change how a page loads.
NETWORK = "AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch"
LOADING = "HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,PaintHolding,SpareRendererForSitePerProcess"
CHROMIUM_FLAGS = [
    *["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
    f"--disable-features={ADDRESS_BAR},WebUIReloadButton,{NETWORK},{LOADING}",
]

expect.set_options(timeout=20_000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """`cropdeck ARGUMENTS`, which can be killed and started again at the same address."""

    def __init__(self, *arguments, cwd, program=(sys.executable, "-m", "cropdeck_ui")):
        self.command = [*map(str, [*program, *arguments]), "--no-browser"]
        self.cwd, self.port, self.token = cwd, free_port(), secrets.token_hex(16)
        self.start()

    def start(self):
        command = [*self.command, "--port", str(self.port)]
        environment = os.environ | {"CROPDECK_TOKEN": self.token}
        self.process = subprocess.Popen(command, cwd=self.cwd, env=environment, stdout=subprocess.PIPE, text=True)
        self.url = re.search(r"http://\S+", self.process.stdout.readline())[0]

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Editor:
    """The Edit tab. It reads the page's state only to know where to point."""

    def __init__(self, page, url):
        self.page = page
        page.goto(url)
        self.picture = page.locator("#cd-picture")
        self.shows_frame(0)

    def module(self, name, expression):
        """Evaluate an expression on one of the page's modules, called `m`."""
        load = f"await import(new URL('cropdeck/static/{name}.js', document.baseURI))"
        return self.page.evaluate(f"async () => {{ const m = {load}; return {expression}; }}")

    def shows_frame(self, frame):
        expect(self.picture).to_have_attribute("data-frame", str(frame))

    def go_to(self, frame):
        field = self.page.get_by_label("Frame", exact=True)
        field.fill(str(frame))
        field.press("Enter")
        self.shows_frame(frame)

    def on_screen(self, x, y):
        """Where a pixel of the video is."""
        point, origin = (
            self.module("editor/viewport", f"m.viewport.toStage({{x: {x}, y: {y}}})"),
            self.picture.bounding_box(),
        )
        return origin["x"] + point["x"], origin["y"] + point["y"]

    def click(self, x, y):
        self.page.mouse.click(*self.on_screen(x, y))

    def drag(self, start, end, *, release=True):
        self.page.mouse.move(*self.on_screen(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_screen(*end), steps=4)
        if release:
            self.page.mouse.up()
            self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        if keys[-1][-1].isdigit():
            self.page.keyboard.press("Control")  # Any other key ends a class's number at once.
        self.settle()

    def button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def step(self, name):
        self.button("Steps")
        self.button(name)

    def choose(self, label, text):
        """Pick from a list of classes or the like, by mouse."""
        self.page.get_by_role("button", name=label, exact=True).click()
        self.page.get_by_role("option", name=text, exact=True).click()
        self.settle()

    def says(self, text):
        expect(self.page.locator(".cd-toast")).to_contain_text(text)

    def question(self):
        """The text of the question on screen, once it can be answered; None if none is left."""
        card = self.page.locator(".cd-question[aria-busy=false]")
        expect(card).to_be_visible()
        return next(iter(card.locator(".cd-question-text").all_inner_texts()), None)

    def settle(self):
        """Wait until everything done so far is answered and painted."""
        self.module("core/actions", "new Promise((run) => m.perform({label: '', edits: true, run}))")
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    @contextmanager
    def delayed(self, route):
        """The server gets no request of this kind until the block ends. The page's `held` lists those that wait."""
        self.page.evaluate(
            """(route) => {
                const send = fetch, released = new Promise((resolve) => (window.release = resolve));
                window.held = [];
                window.fetch = async (url, ...rest) => {
                    if (`${url}`.endsWith(route)) await (held.push(url), released);
                    return send(url, ...rest);
                };
            }""",
            f"/api/{route}",
        )
        yield
        self.page.evaluate("release()")

    def lane_point(self, track, frame):
        """Where a track's lane is at a frame, once it is scrolled into sight."""
        self.module("timeline/lanes", "m.lanes.refresh()")
        self.settle()
        sizes = self.module("timeline/timeline", "[m.GUTTER, m.RULER_HEIGHT, m.LANE_HEIGHT]")
        gutter, ruler, lane = sizes
        top = self.module("timeline/timeline", f"m.listedLanes.findIndex((lane) => lane.track === {track})") * lane
        scroll = self.page.locator(".cd-timeline").evaluate(f"(list) => (list.scrollTop = {top - 30}, list.scrollTop)")
        self.settle()
        start, length = self.module("timeline/timeline", "[m.span.start, m.span.length]")
        area = self.page.locator("#cd-timeline").bounding_box()
        x = gutter + (frame + 0.5 - start) / length * (area["width"] - gutter)
        return area["x"] + x, area["y"] + ruler + top - scroll + lane / 2

    def click_lane(self, track, frame):
        self.page.mouse.click(*self.lane_point(track, frame))
        self.settle()

    def selected_id(self):
        return self.module("core/playhead", "m.playhead.selected?.id")

    def shown_ids(self):
        return self.module("core/playhead", "m.playhead.view.boxes.map((box) => box.id)")

    def pixels(self, selector="#cd-large-crop"):
        """A canvas's pixels, as RGB."""
        url = self.page.locator(selector).first.evaluate("(canvas) => canvas.toDataURL()")
        return cv2.imdecode(np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8), cv2.IMREAD_COLOR_RGB)

    def tab(self, name):
        self.page.bring_to_front()  # Behind another browser tab, a page paints once a second.
        self.page.get_by_role("tab", name=name).click()

    def set_export(self, name, text):
        """Type one of the Export tab's settings, and confirm it."""
        self.page.fill(f"#cd-export-{name}", text)
        self.page.keyboard.press("Enter")
        self.module("core/commands", "m.allSaved()")


def centre(box):
    return (box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2


def open_from_page(page, source, labels=""):
    page.locator("#cd-source input").fill(str(source))
    page.locator("#cd-labels input").fill(str(labels))
    page.click("#cd-open-button")
