"""What only a real process shows: imports, pipes and signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

COMMAND = [sys.executable, str(Path(__file__).parents[2] / "app.py")]
CONVERT = [*COMMAND, "convert", "labels", "--frame-size", "768x576", "--to", "csv"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


@pytest.mark.parametrize(
    ("arguments", "shown", "not_imported"),
    [
        (["--help"], "cropdeck convert", {"gradio", "pandas", "av"}),
        (["--version"], "cropdeck 0.", {"gradio", "pandas", "av"}),
        (["convert", "--help"], "--box-form", {"gradio", "pandas", "av"}),
        (["export", "--help"], "manifest.csv", {"gradio", "nvidia.dali", "cv2", "scipy", "chardet"}),
    ],
)
def test_help_does_not_wait_for_heavy_imports(arguments, shown, not_imported):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, env=environment, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert shown in result.stdout
    assert "click" in imported
    assert not imported & not_imported


@posix_only
def test_a_closed_pipe_is_quiet(sample):
    with subprocess.Popen(CONVERT, cwd=sample, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert process.stderr.read().splitlines()[-1].startswith("Class names:")


@posix_only
def test_ctrl_c_stops_an_export_and_says_what_is_left(sample):
    export = [*COMMAND, "export", "walkers.mp4", "--labels", "labels", "--out", "out", "--format=png", "--size=320"]
    with subprocess.Popen(export, cwd=sample, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(sample.glob("out/*/*.png")):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, out) == (130, "")
    assert "incomplete" in err
    assert "Traceback" not in err
    assert not (sample / "out/manifest.csv").exists()


@posix_only
@pytest.mark.parametrize("loading", ["click.types", "numpy._core._exceptions", "pandas._libs.tslibs.base"])
def test_ctrl_c_while_a_package_loads_is_quiet(sample, loading):
    script = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, values: event == "import" and values[0] == {loading!r} and signal.raise_signal(2))
from cropdeck_ui.cli import main
main()
"""
    result = subprocess.run([sys.executable, "-c", script, *CONVERT[2:]], cwd=sample, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.strip()) == (130, "", "")
