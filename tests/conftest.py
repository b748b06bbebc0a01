"""Rules for the whole suite: what may be skipped where, seeded property tests, and a private data folder."""

import ctypes
import gc
import importlib.util
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import cropdeck

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).parent.parent


def pytest_collection_finish():
    """Every library is loaded by now. Walking their objects again and again would slow each test."""
    gc.freeze()
    gc.set_threshold(20_000)


def find_chromium():
    names = (os.environ.get("CROPDECK_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def has_dali():
    return bool(importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali"))


def has_gpu():
    """Ask the driver itself, so that a fault in the product's detection cannot skip the GPU tests."""
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


NEEDS = {"browser": find_chromium, "dali": has_dali, "gpu": has_gpu}


def pytest_runtest_setup(item):
    """Skip a test whose marker names something absent, unless CROPDECK_REQUIRE (`browser,dali,gpu`) lists it."""
    for need, is_present in NEEDS.items():
        if item.get_closest_marker(need) and not is_present():
            if need in os.environ.get("CROPDECK_REQUIRE", "").split(","):
                pytest.fail(f"CROPDECK_REQUIRE lists {need}, but it is not here")
            pytest.skip(f"no {need} here")


@pytest.fixture(scope="session")
def chromium_path():
    return find_chromium()


@pytest.fixture(scope="session", autouse=True)
def shared_data_folder(tmp_path_factory):
    """For the fixtures that outlive a test, which would otherwise write to the user's list of recent projects."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROPDECK_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(autouse=True)
def private_data_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CROPDECK_DATA_DIR", str(tmp_path_factory.mktemp("data")))


@pytest.fixture
def sample(tmp_path):
    """A writable copy of sample_data/."""
    return Path(shutil.copytree(REPOSITORY / "sample_data", tmp_path / "footage"))


@pytest.fixture
def blank(sample):
    """The sample's video without its boxes."""
    with cropdeck.open(sample / "walkers.mp4") as opened:
        yield opened


@pytest.fixture
def project(sample):
    with cropdeck.open(sample / "walkers.mp4", sample / "labels") as opened:
        yield opened
