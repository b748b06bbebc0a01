import pytest

import cropdeck_ui
from support.browser import CHROMIUM_FLAGS, Editor


@pytest.fixture(scope="session")
def chromium(chromium_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path, args=CHROMIUM_FLAGS)


@pytest.fixture
def new_page(chromium):
    """Opens browser tabs. A script error, or a request that leaves this machine, fails the test."""
    context = chromium.new_context(viewport={"width": 1440, "height": 900})
    faults = []
    context.on("weberror", lambda failure: faults.append(failure.error))
    local = ("http://127.0.0.1:", "http://localhost:", "blob:", "data:")
    context.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield context.new_page
    context.close()
    assert not faults


@pytest.fixture
def app(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    running = cropdeck_ui.launch(project)
    yield running
    running.close()


@pytest.fixture
def editor(app, new_page):
    return Editor(new_page(), app.url)
