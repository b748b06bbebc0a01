"""One command opens the browser, and shows no other account the way in."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest
from playwright.sync_api import expect

from cropdeck_ui.app.browser import browser_at
from support.browser import Editor

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@posix_only
@pytest.mark.browser
def test_the_browser_gets_in_with_no_token_in_its_command_line(sample, tmp_path, chromium):
    browser, given = tmp_path / "browser", tmp_path / "given"
    browser.write_text(f'#!/bin/sh\necho "$@" > {given}.part && mv {given}.part {given}\n')
    browser.chmod(0o700)
    command, environment = [sys.executable, "-m", "cropdeck_ui", "walkers.mp4"], os.environ | {"BROWSER": str(browser)}
    with subprocess.Popen(command, cwd=sample, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            while not given.exists():
                time.sleep(0.05)
            address = given.read_text().strip()
            file = Path(url2pathname(urlparse(address).path))
            assert url.split("/")[-2] not in address
            assert (file.stat().st_mode | file.parent.stat().st_mode) & 0o077 == 0
            with chromium.new_context() as context:
                page = context.new_page()
                Editor(page, address)
                assert page.url == url

                # After a restart the token is another, which is no reason for a message every second.
                page.route(
                    "**/api/*", lambda route: route.continue_(url=route.request.url.replace(url, url[:-2] + "/"))
                )
                expect(page.locator(".cd-banner")).to_contain_text("The server is gone")
                expect(page.locator(".cd-toast")).to_be_hidden()
        finally:
            server.terminate()
    assert not file.parent.exists()


@posix_only
def test_a_snap_browser_gets_a_file_that_it_may_read(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("webbrowser.open", opened.append)
    (tmp_path / "snap").mkdir()
    with browser_at("http://127.0.0.1:1/secret/"):
        assert opened[0].startswith(f"{tmp_path.as_uri()}/cropdeck-")
    assert [entry.name for entry in tmp_path.iterdir()] == ["snap"]
