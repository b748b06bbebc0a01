"""Who gets in, and what they can reach. Every server here is on a loopback address."""

import os
import re
import shutil
import socket
import sys
from pathlib import Path
from urllib.parse import urljoin

import httpx
import IPython.display
import pytest

import cropdeck
import cropdeck_ui
from cropdeck.project import open_sample

TOKEN = "a-token-for-these-tests"
ROUTES = [
    "GET ",
    "GET config",
    "GET theme.css",
    "GET cropdeck/static/core/api.js",
    "GET cropdeck/dataset.zip",
    "POST cropdeck/api/state",
    "POST cropdeck/api/command",
    "POST gradio_api/upload",
    "POST gradio_api/queue/join",
    "POST gradio_api/run/predict",
    "GET gradio_api/queue/data?session_hash=a",
    "GET gradio_api/heartbeat/a",
]


def status(url, route="POST cropdeck/api/state", **headers):
    method, path = route.split(" ")
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with httpx.stream(method, url + path, json={}, headers=headers, trust_env=False) as response:
        return response.status_code


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(Path(__file__).parents[2] / "sample_data", home / "footage")
    (home / "private").mkdir()
    (home / "private/secret.txt").write_text("not for the page")
    (home / "extra").mkdir()
    (home / "footage/link").symlink_to(home / "private")
    return home


@pytest.fixture(scope="module")
def launch(home):
    """Starts apps in an environment that tells Gradio to open everything up."""
    apps = []

    def launch(token="", **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(home / "footage")
            patch.setenv("CROPDECK_DATA_DIR", str(home / "data"))
            patch.setenv("CROPDECK_TOKEN", token)
            gradio = {"SERVER_NAME": "127.0.0.3", "ALLOWED_PATHS": home, "ROOT_PATH": "/x", "TRUSTED_ORIGINS": "*"}
            for name, value in (gradio | {"SHARE": "True", "VIBE_MODE": 1, "NUM_WORKERS": 2}).items():
                patch.setenv(f"GRADIO_{name}", str(value))
            patch.setattr("gradio.networking.setup_tunnel", lambda **_: pytest.fail("Gradio opened a tunnel"))
            apps.append(cropdeck_ui.launch(project, **options))
        return apps[-1].url

    with cropdeck.open(home / "footage/walkers.mp4") as project:
        yield launch
        for app in apps:
            app.close()


@pytest.fixture(scope="module")
def local(launch, home):
    return launch(folders=[home / "extra"])


@pytest.fixture(scope="module")
def remote(launch):
    if sys.platform == "darwin":
        pytest.skip("macOS has no 127.0.0.2")
    return launch(host="127.0.0.2")


@pytest.fixture
def web():
    with httpx.Client(trust_env=False, follow_redirects=True) as client:
        yield client


def test_the_default_is_loopback_with_a_new_token_at_each_start(local, launch):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", local)
    assert httpx.URL(launch()).path != httpx.URL(local).path
    assert status(local, origin=urljoin(local, "/")[:-1]) == 200
    assert status(local, host="localhost:9000", origin="http://localhost:9000") == 200  # ssh -L


@pytest.mark.parametrize("origin", ["http://other.test", "http://127.0.0.1:1", "null"])
def test_other_sites_are_refused_everywhere(local, origin):
    assert {status(local, route, origin=origin) for route in ROUTES} == {403}


def test_another_site_can_link_to_the_page_but_not_load_from_it(local, web):
    assert status(local, "GET ", sec_fetch_site="cross-site") == 200
    assert status(local, "GET cropdeck/static/core/api.js", sec_fetch_site="cross-site") == 403
    assert web.get(local).headers["content-security-policy"].startswith("default-src 'self'")
    assert not web.cookies  # They would go to every port of the machine.


@pytest.mark.parametrize("address", ["local", "remote"])
def test_every_route_needs_the_token(address, request):
    url = request.getfixturevalue(address)
    bare = urljoin(url, "/")
    for wrong in [bare, url[:-2] + "/", bare + "%C3%A9/"]:
        assert {status(wrong, route, host="localhost") for route in [*ROUTES, "GET ping"]} == {403}
    assert 403 not in {status(url, route) for route in ROUTES}
    assert status(url, host="hub.test", origin="https://hub.test") == 200
    assert status(url, origin="https://other.test") == 403


def test_a_notebook_saves_only_a_ticket_which_works_once_and_not_for_long(launch, web, monkeypatch):
    outputs = []
    monkeypatch.setattr("cropdeck_ui.app.launch.in_notebook", lambda: True)
    monkeypatch.setattr("cropdeck_ui.app.launch._kernels_app", None)
    monkeypatch.setattr(IPython.display, "display", lambda output, raw: outputs.append(str(output)))

    def run_cell():
        url = launch()
        token = url.split("/")[-2]
        assert token not in outputs[-1]
        return token, url.replace(token, re.search(r'"ticket": "(\w+)"', outputs[-1])[1])

    token, with_ticket = run_cell()
    assert {status(with_ticket, route) for route in ROUTES} == {403}
    assert web.get(with_ticket + "ping").json() == {"cropdeckToken": token}
    assert status(with_ticket, "GET ping") == 403
    monkeypatch.setattr("cropdeck_ui.security.login.TICKET_SECONDS", 0)
    assert status(run_cell()[1], "GET ping") == 403


def test_the_form_takes_the_token_from_the_environment(launch, web):
    url = launch(token=TOKEN)
    bare = urljoin(url, "/")
    refusal = web.get(bare, params={"token": "wrong"}, headers={"accept": "text/html"})
    assert refusal.status_code == 403
    assert "That is not the token" in refusal.text
    assert TOKEN not in refusal.text
    for start in [f"{bare}?token={TOKEN}", f"{bare}an-old-token/?token={TOKEN}", bare + TOKEN]:
        reply = web.get(start)
        assert (reply.status_code, reply.url) == (200, f"{bare}{TOKEN}/")
    with pytest.raises(cropdeck.CropdeckError, match="16 or more"):
        launch(token="short")


def test_browsing_stays_under_the_folders_given(local, home, web):
    def browse(path):
        return web.post(local + "cropdeck/api/browse", json={"path": str(path)})

    assert browse(home / "extra").is_success
    for outside in [home, home / "private", "..", "link", "labels/../../private", home / "extra2"]:
        assert "outside the folders" in browse(outside).json()["error"]


def test_gradio_serves_no_files(local, home, web):
    secret = home / "private/secret.txt"
    climb = "..%2F" * 20 + str(secret)[1:].replace("/", "%2F")
    paths = [f"gradio_api/file={secret}", f"gradio_api/file/{secret}", "gradio_api/vibe-code"]
    for path in paths + [f"{folder}/{climb}" for folder in ("static", "assets", "svelte", "cropdeck/static")]:
        assert web.get(local + path).status_code in (403, 404), path


def test_events_take_uploads_and_fetch_nothing(local, home, web):
    config = web.get(local + "config").json()
    event = next(event for event in config["dependencies"] if event["backend_fn"] and event["inputs"])

    def send(path):
        file = {"path": str(path), "meta": {"_type": "gradio.FileData"}}
        body = {"data": [file], "fn_index": event["id"], "session_hash": "a"}
        return web.post(local + "gradio_api/queue/join", json=body).status_code

    def keep(path):
        return web.post(local + "cropdeck/api/uploaded", json={"files": [str(path)]})

    with socket.create_server(("127.0.0.1", 0)) as other:
        url = f"http://127.0.0.1:{other.getsockname()[1]}/a.mp4"
        assert [keep(url).status_code, keep(home / "private/secret.txt").status_code] == [409, 409]
        assert [send(url), send(home / "private/secret.txt")] == [400, 400]
        assert {web.get(f"{local}gradio_api/{route}={url}").status_code for route in ("proxy", "file")} == {404}
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    (uploaded,) = web.post(local + "gradio_api/upload", files={"files": ("../../a.txt", b"a")}).json()
    assert ".." not in Path(uploaded).parts
    assert Path(keep(uploaded).json()["path"]).read_bytes() == b"a"


def test_thousands_of_files_upload_under_their_own_names_and_a_refusal_leaves_nothing(local, web, monkeypatch):
    def upload(files):
        return web.post(local + "gradio_api/upload", files=[("files", file) for file in files], timeout=120)

    files = {f"clip_{number}.txt": str(number).encode() for number in range(1189)}
    files |= {"empty.txt": b"", "caméra (1) & 犬.txt": b"x" * 3_000_000}
    kept = web.post(local + "cropdeck/api/uploaded", json={"files": upload(files.items()).json()}, timeout=120)
    folder = Path(kept.json()["path"])
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == files

    assert "'a.txt' is taken" in upload([("a.txt", b"1"), ("a.txt", b"2")]).json()["detail"]
    monkeypatch.setattr("cropdeck_ui.security.uploads.MAX_FILES", 2)
    assert "limited to 2 files" in upload([(name, b"") for name in "abc"]).json()["detail"]
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_other_accounts_can_read_nothing_in_the_data_folder(local, web, monkeypatch, tmp_path):
    monkeypatch.setenv("CROPDECK_DATA_DIR", str(tmp_path))
    (tmp_path / "uploads").mkdir(0o755)
    open_sample().close()
    assert web.post(local + "gradio_api/upload", files={"files": ("a.mp4", b"a")}).is_success
    modes = {entry.name: entry.stat().st_mode & 0o077 for entry in tmp_path.iterdir()}
    assert modes == {"projects": 0, "recent.json": 0, "uploads": 0}
