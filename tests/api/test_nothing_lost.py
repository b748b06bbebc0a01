"""A server that is killed, or whose disk fills up, in the middle of a stream of edits.

CROPDECK_KILLS sets the number of kills.
"""

import json
import multiprocessing
import os
import random
import sqlite3
import sys
import threading
import time
import urllib.request
from contextlib import closing, contextmanager
from http.client import HTTPException
from urllib.error import HTTPError

import pytest

import cropdeck
from support.browser import free_port

KILLS = int(os.environ.get("CROPDECK_KILLS", "3"))
TOKEN = "a-token-for-these-tests"
XYXY = ["x1", "y1", "x2", "y2"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and prlimit")


class Client:
    """Edits as the page does, and remembers what the server has confirmed."""

    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.states = [project.boxes[[*XYXY, "class_id"]].astype(float)]
        self.unconfirmed = None
        self.confirmed = 0

    def post(self, route, **body):
        request = urllib.request.Request(f"{self.url}/cropdeck/api/{route}", json.dumps(body).encode())
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as reply:
            return json.load(reply)

    def edit(self):
        """A move, a relabel that spans many pages, or an undo."""
        after, kind = self.states[-1].copy(), self.random.choice(["move", "relabel", "undo"])
        if kind == "undo" and len(self.states) > 1:
            name, arguments, self.unconfirmed = "undo", {}, self.states[:-1]
        elif kind == "relabel":
            boxes, label = self.random.sample(range(907), 300), self.random.randrange(80)
            after.loc[boxes, "class_id"] = label
            name, arguments, self.unconfirmed = kind, {"boxes": boxes, "label": label}, [*self.states, after]
        else:
            box, xyxy = self.random.randrange(907), sorted(self.random.uniform(0, 500) for _ in XYXY)
            after.loc[box, XYXY] = xyxy
            name, arguments, self.unconfirmed = "move", {"box": box, "xyxy": xyxy}, [*self.states, after]
        self.state = self.post(
            "command", project=self.state["project"], name=name, arguments=arguments, seen=self.state["revision"]
        )["state"]
        self.states, self.unconfirmed = self.unconfirmed[-50:], None
        self.confirmed += 1

    def check(self):
        """Every confirmed edit is in the file. The one in flight is there whole, or not at all."""
        with cropdeck.open(self.project.path) as reopened:
            found = reopened.boxes[[*XYXY, "class_id"]].astype(float)
        if self.unconfirmed and found.equals(self.unconfirmed[-1]):
            self.states = self.unconfirmed
        assert found.equals(self.states[-1])
        with closing(sqlite3.connect(self.project.path)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@contextmanager
def serving(client):
    """The real command, forked from a process that has Gradio loaded, so that it starts quickly."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["cropdeck_ui.app.server"])
    port = free_port()
    arguments = [str(client.project.path), "--no-browser", "--port", str(port)]
    # The forked process has the environment of the first start, and cannot import this module.
    program = f"import os, cropdeck_ui.cli; os.environ['CROPDECK_TOKEN'] = {TOKEN!r}; cropdeck_ui.cli.main({arguments})"
    server = context.Process(target=exec, args=(program,))
    server.start()
    try:
        client.url = f"http://127.0.0.1:{port}/{TOKEN}"
        while True:
            try:
                client.state = client.post("state")
                break
            except OSError:
                assert server.is_alive()
                time.sleep(0.05)
        yield server
    finally:
        server.kill()
        server.join()


@pytest.mark.slow
@pytest.mark.timeout(60 + 20 * KILLS)
def test_kills_at_random_moments_lose_no_confirmed_edit(project):
    client = Client(project, seed=0)
    project.close()
    for _ in range(KILLS):
        with serving(client) as server:
            client.edit()
            threading.Timer(client.random.uniform(0, 0.25), server.kill).start()
            with pytest.raises((OSError, HTTPException)) as failure:  # noqa: PT012
                while True:
                    client.edit()
            assert not isinstance(failure.value, HTTPError)
        client.check()
    assert client.confirmed > KILLS


def test_a_full_disk_refuses_edits_plainly_and_loses_none(project):
    import resource

    client = Client(project, seed=1)
    project.close()
    with serving(client) as server:
        for _ in range(max(KILLS, 20)):
            # Past this size no file can be written, be it the project or its journal.
            room = client.random.randrange(project.path.stat().st_size + 20_000)
            resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            with pytest.raises(HTTPError) as refusal:  # noqa: PT012
                while True:
                    client.edit()
            assert "Not saved" in (message := json.load(refusal.value)["error"])
            assert "full" in message
            client.unconfirmed = None
            resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
            client.check()
            client.edit()
    client.check()
