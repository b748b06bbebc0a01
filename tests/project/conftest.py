import pytest

import cropdeck


@pytest.fixture
def blank(sample):
    """The sample's video without its boxes."""
    with cropdeck.open(sample / "walkers.mp4") as opened:
        yield opened
