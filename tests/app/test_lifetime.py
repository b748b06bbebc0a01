"""Starting, restarting and stopping."""

import gc
import signal
import socket
import subprocess
import sys
import threading
import weakref

import httpx
import pytest

import cropdeck
import cropdeck_ui
from support.browser import Server


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_app_quietly_while_a_page_is_open(sample, capfd, stop):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    server = Server(sample / "walkers.mp4", "--folder", sample / "labels", cwd=sample)
    signal.signal(signal.SIGINT, usual)
    try:
        with httpx.stream("GET", server.url + "gradio_api/heartbeat/a", trust_env=False):
            server.process.send_signal(stop)
            assert server.process.wait(timeout=30) == 0
    finally:
        server.kill()
    assert capfd.readouterr().err.splitlines()[-1].startswith("That address holds the login token")


def test_gradio_is_imported_without_touching_its_stubs_and_left_as_it_was():
    script = """
import sys

stubs = []
sys.addaudithook(lambda event, values: event == "open" and str(values[0]).endswith(".pyi") and stubs.append(values[0]))
import cropdeck_ui.app.server
assert [stub for stub in stubs if "gradio" in str(stub)] == [], stubs
assert sys.modules["gradio.component_meta"].create_or_modify_pyi.__name__ == "create_or_modify_pyi"
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_what_cannot_be_served_is_one_message(project, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(cropdeck.CropdeckError, match=f"Port {port} is taken"):
            cropdeck_ui.launch(project, port=port)
    with pytest.raises(cropdeck.CropdeckError, match="no port 70000"):
        cropdeck_ui.launch(project, port=70000)
    with pytest.raises(cropdeck.CropdeckError, match="missing is not a folder"):
        cropdeck_ui.launch(project, folders=tmp_path / "missing")
    with pytest.raises(cropdeck.CropdeckError, match="takes a project"):
        cropdeck_ui.launch("clip.mp4")


def test_running_the_cell_again_replaces_the_server_and_frees_the_project(sample, monkeypatch):
    monkeypatch.setattr("cropdeck_ui.app.launch.in_notebook", lambda: True)
    monkeypatch.setattr("cropdeck_ui.app.notebook.show_inline", lambda *_, **__: None)
    monkeypatch.setattr("cropdeck_ui.app.launch._kernels_app", None)
    before = set(threading.enumerate())
    apps, stores = [], []
    for _ in range(3):
        project = cropdeck.open(sample / "walkers.mp4")
        apps.append(cropdeck_ui.launch(project))
        stores.append(weakref.ref(project.store))
        assert httpx.get(apps[0].url, trust_env=False).is_success
    try:
        assert httpx.get(httpx.URL(apps[0].url).join("/"), trust_env=False).status_code == 403
        assert [thread.name for thread in set(threading.enumerate()) - before].count("cropdeck") == 1
        gc.collect()
        assert [store() is None for store in stores] == [True, True, False]
    finally:
        apps[-1].close()
