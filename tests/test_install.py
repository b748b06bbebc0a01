"""Cropdeck installed as users install it, in new environments outside the checkout. Run with `pytest -m install`.

CROPDECK_OTHER_PYTHON names a second Python, so that one run covers two versions.
"""

import json
import os
import re
import subprocess
import sys
import tomllib
import urllib.request
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from support.browser import Server

REPOSITORY = Path(__file__).parent.parent
PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
# A little of each package's use, and whatever an older version has once broken.
QUICK_TESTS = [
    "tests/cli/test_commands.py",
    "tests/crop/test_croppers.py",
    "tests/engine/workers/test_ray.py",
    "tests/labels/table/test_table_doubts.py",
    "tests/labels/test_pairing.py",
    "tests/security/test_guard.py",
    "tests/video/test_exact_frames.py::test_two_fields_are_one_frame",
    "tests/video/test_images.py",
]
# It finds one box in any picture.
WRITE_DETECTOR = """
import onnx.parser
onnx.save(onnx.parser.parse_model('''
    <ir_version: 8, opset_import: ["": 17]>
    detector (float[1, 3, 64, 64] images) => (float[1, 1, 6] boxes) {
        boxes = Constant <value = float[1, 1, 6] {20, 20, 30, 40, 0.9, 0}> ()
    }
'''), "detector.onnx")
"""
# Python runs this in every process, workers included. It notes each try, in case the error is swallowed.
NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        with open({log!r}, "a") as log:
            print(event, arguments, file=log)
        raise OSError("There is no network.")
sys.addaudithook(refuse)
"""

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]


class Environment:
    def __init__(self, folder, python=sys.executable):
        self.folder, self.bin = folder, folder / ".venv/bin"
        self.uv("venv", "--python", python)

    def call(self, *command, **variables):
        environment = os.environ | variables
        return subprocess.run(list(map(str, command)), cwd=self.folder, env=environment, capture_output=True, text=True)

    def run(self, program, *arguments, **variables):
        done = self.call(self.bin / program, *arguments, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def uv(self, *arguments):
        return self.run(sys.executable, "-m", "uv", *arguments)

    def pip(self, command, *arguments):
        return self.uv("pip", command, "--python", self.bin / "python", *arguments)


@pytest.fixture(scope="module", autouse=True)
def no_checkout_on_the_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("wheel"))
    environment.uv("build", "--out-dir", "dist", REPOSITORY)
    environment.pip("install", *environment.folder.glob("dist/*.whl"))
    return environment


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """Without DALI, as on macOS and Windows."""
    environment = Environment(tmp_path_factory.mktemp("git"), os.environ.get("CROPDECK_OTHER_PYTHON", sys.executable))
    (environment.folder / "no-dali.txt").write_text("nvidia-dali-cuda120; sys_platform == 'never'")
    environment.pip("install", "--override", "no-dali.txt", f"git+{REPOSITORY.resolve().as_uri()}")
    return environment


@pytest.fixture(scope="module")
def lowest(tmp_path_factory):
    """Every extra that runs without PyTorch, which is too large to install here."""
    environment = Environment(tmp_path_factory.mktemp("lowest"))
    extras = [f"--extra={name}" for name in ("onnx", "ray", "test")]
    environment.pip("install", "--resolution=lowest-direct", "-r", REPOSITORY / "pyproject.toml", *extras)
    environment.pip("install", "--no-deps", REPOSITORY)
    return environment


@pytest.mark.parametrize(("source", "cropper"), [("from_wheel", "DALI on"), ("from_git", "FFmpeg's SIMD resizer")])
def test_the_plain_install_opens_the_sample_then_cleans_and_exports_it_offline(source, cropper, request, tmp_path):
    environment = request.getfixturevalue(source)
    (packages,) = environment.folder.glob(".venv/lib/python*/site-packages")
    names = {path.name for path in packages.iterdir()}
    assert not {"app.py", "core", "ui", "sample_data", "tests", "torch", "onnxruntime", "ray"} & names

    server = Server(cwd=environment.folder, program=[environment.bin / "cropdeck"])
    try:
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"Cropdeck" in browser.open(server.url).read()
        assert b"mount" in browser.open(f"{server.url}cropdeck/static/review/tab.js").read()
        state = json.load(browser.open(f"{server.url}cropdeck/api/state", b"{}"))
    finally:
        server.kill()
    assert state["cropper"]["description"].startswith(cropper)

    def offline(*arguments):
        return environment.run("cropdeck", *arguments, PYTHONPATH=str(tmp_path))

    tries = tmp_path / "tries.log"
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK.format(log=str(tries)))
    assert "Wrote 907 crops" in offline("export", state["path"], "--out", "raw")
    assert re.search(r"questions? left", offline("clean", state["path"]))
    assert cropper in offline("export", state["path"], "--out", "clean", "--workers", 2)
    raw, clean = ((environment.folder / name / "manifest.csv").read_text() for name in ("raw", "clean"))
    assert clean != raw
    assert len(list(environment.folder.glob("clean/*/*.jpg"))) == len(clean.splitlines()) - 1
    assert not tries.exists(), tries.read_text()


def test_doctor_repairs_opencv_beside_ultralytics(from_git):
    def repaired(problem):
        """Do as the doctor says, and return whether OpenCV then has windows."""
        done = from_git.call(from_git.bin / "cropdeck", "doctor")
        assert problem in done.stdout + done.stderr
        from_git.pip(*re.search(r"pip (install --force-reinstall .*)", done.stdout + done.stderr)[1].split())
        assert "repair" not in from_git.run("cropdeck", "doctor")
        return not re.search(
            r"GUI:\s+NONE", from_git.run("python", "-c", "import cv2; print(cv2.getBuildInformation())")
        )

    # Ultralytics brings opencv-python, and Cropdeck is installed after it.
    from_git.pip("install", "opencv-python")
    from_git.pip("install", "--force-reinstall", "--no-deps", "opencv-python-headless")
    assert repaired("A headless OpenCV has overwritten opencv-python")
    from_git.pip("uninstall", "opencv-python")
    assert not repaired("OpenCV does not load")


def test_every_package_has_a_lower_bound_that_can_be_installed(lowest):
    listed = json.loads(lowest.pip("list", "--format=json"))
    installed = {canonicalize_name(package["name"]): Version(package["version"]) for package in listed}
    for extra, lines in {"plain": PROJECT["dependencies"], **PROJECT["optional-dependencies"]}.items():
        for requirement in map(Requirement, lines):
            bounds = [Version(one.version) for one in requirement.specifier if one.operator == ">="]
            assert bounds, f"{requirement.name} has no lower bound"
            if extra not in ("lint", "models") and (not requirement.marker or requirement.marker.evaluate()):
                assert [installed[canonicalize_name(requirement.name)]] == bounds, requirement.name


def test_a_quick_part_of_the_suite_passes_at_the_lowest_versions(lowest):
    said = lowest.run("pytest", "-q", "-p", "no:cacheprovider", *(REPOSITORY / path for path in QUICK_TESTS))
    assert "test_ray.py" not in said, "Ray's test was skipped"


def test_the_onnx_extra_detects(lowest):
    lowest.uv("run", "--no-project", "--isolated", "--with", "onnx", "python", "-c", WRITE_DETECTOR)
    video = REPOSITORY / "tests/fixtures/numbered/h264.mp4"
    lowest.run("cropdeck", "clean", video, "--model", "detector.onnx", "--project", "found.cropdeck")
    assert "Wrote 120 crops" in lowest.run("cropdeck", "export", "found.cropdeck", "--out", "found")
