"""The example notebook, in a real JupyterLab."""

import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

import cropdeck
from support.browser import CHROMIUM_FLAGS, free_port

pytestmark = pytest.mark.browser

EXAMPLE = Path(__file__).parents[2] / "examples/quickstart.ipynb"
BASE = "/user/a%40b/"
REMOTE = "hub.test"  # Chromium is told that this is 127.0.0.1
OPEN, LAUNCH, BOXES, CLEAN, LABEL, DRAW, FINISH, EXPORT = range(8)


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory):
    home, root, port, token = *map(tmp_path_factory.mktemp, ["home", "lab"]), free_port(), secrets.token_hex(16)
    places = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR", "CROPDECK_DATA_DIR"]
    options = [
        *["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"],
        *[f"--ServerApp.base_url={BASE}", "--ServerApp.allow_remote_access=True", "--expose-app-in-browser"],
        *["--LabApp.news_url=", "--LabApp.extension_manager=readonly", "--log-level=ERROR"],
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = os.environ | {name: str(home / name) for name in places} | {"JUPYTER_TOKEN": token}
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=root, env=environment) as process:
        try:
            while not answers(f"http://127.0.0.1:{port}{BASE}api"):
                assert process.poll() is None
                time.sleep(0.1)
            yield root, port, token
        finally:
            process.terminate()


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture
def page(chromium, chromium_path):
    rules = f"--host-resolver-rules=MAP {REMOTE} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"
    flags = [*CHROMIUM_FLAGS, rules, "--no-proxy-server"]
    with chromium.browser_type.launch(executable_path=chromium_path, args=flags) as browser:
        yield browser.new_context(viewport={"width": 1440, "height": 1080}).new_page()


def run_cell(page, number):
    cell = page.locator(".jp-CodeCell").nth(number)
    page.evaluate(
        """async (number) => {
            const { content, sessionContext } = jupyterapp.shell.currentWidget;
            await sessionContext.ready;
            content.activeCellIndex = 2 * number + 1;
            await jupyterapp.commands.execute("notebook:run-cell");
        }""",
        number,
    )
    return cell.locator(".jp-OutputArea")


@pytest.mark.parametrize("host", ["localhost", REMOTE], ids=["direct", "proxied"])
@pytest.mark.slow
def test_the_example_notebook(jupyter, page, host):
    root, port, token = jupyter
    folder = root / host
    folder.mkdir()
    shutil.copy(EXAMPLE, folder)
    shutil.copytree(EXAMPLE.parents[1] / "sample_data", root / "sample_data", dirs_exist_ok=True)
    page.goto(f"http://{host}:{port}{BASE}lab/workspaces/{host[:3]}/tree/{host}/{EXAMPLE.name}?token={token}")
    expect(page.locator(".jp-CodeCell").first).to_be_visible(timeout=60_000)
    run_cell(page, OPEN)
    output = run_cell(page, LAUNCH)
    app = output.locator("iframe").element_handle().content_frame()
    picture = app.locator("#cd-picture")
    expect(picture).to_have_attribute("data-frame", "0", timeout=60_000)
    assert app.url.startswith(f"http://{REMOTE}:{port}{BASE}proxy/" if host == REMOTE else "http://127.0.0.1:")
    expect(output).to_have_text("Open in a tab of its own", use_inner_text=True)

    saved = page.evaluate("JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON())")
    assert "showCropdeck" in saved
    assert app.url.split("/")[-2] not in saved

    picture.scroll_into_view_if_needed()
    to_stage = (
        "async (at) => (await import(new URL('cropdeck/static/editor/viewport.js', location))).viewport.toStage(at)"
    )
    start, end = (app.evaluate(to_stage, {"x": x, "y": 264}) for x in (268, 300))
    picture.drag_to(picture, source_position=start, target_position=end, steps=4)
    expect(app.locator("#cd-saved")).to_have_text("Saved")
    page.evaluate("window.keys = []; addEventListener('keydown', (event) => keys.push(event.key), true)")
    for key in "fffdd":  # to JupyterLab, D D means "delete this cell"
        page.keyboard.press(key)
    expect(picture).to_have_attribute("data-frame", "1")
    assert page.evaluate("[keys, jupyterapp.shell.currentWidget.content.widgets.length]") == [[], 16]
    page.screenshot(path=folder / "cell.png")

    if host == REMOTE:
        app.locator("#cd-setting-size input").fill("32")
        app.get_by_role("tab", name="Export").click()
        app.locator("#cd-out input").fill("from_the_page")
        app.click("#cd-export-button")
        expect(app.locator("#cd-export-status")).to_contain_text("Wrote 907 crops", timeout=60_000)
        assert (folder / "from_the_page/manifest.csv").exists()

    expect(run_cell(page, BOXES).locator("tbody tr")).to_contain_text(["edited"])
    if host != REMOTE:
        expect(run_cell(page, CLEAN)).to_contain_text("boxes of people")
        expect(run_cell(page, LABEL)).to_contain_text("dark")
        expect(run_cell(page, DRAW).locator("img").first).to_be_attached()
        expect(run_cell(page, FINISH)).to_contain_text("0.0% wrong")
        expect(run_cell(page, EXPORT)).to_contain_text("Spot check: 0% wrong (0 of 40 crops")
        manifest = pd.read_csv(folder / "quickstart_crops/manifest.csv")
        assert (set(manifest["split"]), set(manifest["attr_jacket"])) == ({"train", "val"}, {"dark", "red"})
        with cropdeck.open(folder / "quickstart.cropdeck") as project:
            (row,) = project.boxes.query("origin == 'edited'").itertuples()
        assert (row.x1 + row.x2) / 2 == pytest.approx(300, abs=2)

        address = app.url
        page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        page.on("dialog", lambda dialog: dialog.accept())
        page.reload()
        expect(output.locator("iframe")).to_have_attribute("src", address, timeout=60_000)
    else:
        address = app.url
        tab = page.context.new_page()
        tab.goto(address.rsplit("/", 2)[0] + "/")
        tab.get_by_label("Token").fill(address.split("/")[-2])
        tab.keyboard.press("Enter")
        expect(tab.locator("#cd-picture")).to_be_visible()
        tab.close()

        page.route("**/ping", lambda route: route.abort())
        expect(run_cell(page, LAUNCH)).to_contain_text("install jupyter-server-proxy")
        page.unroute("**/ping")
        output.get_by_role("button", name="Try again").click()
        expect(output.locator("iframe")).to_have_attribute("src", address)
