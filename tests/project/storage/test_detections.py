"""The cache of a detector's runs."""

import numpy as np
import pytest

from cropdeck.analysis.detect.run import Detections
from cropdeck.project.storage.cache import load_detections, save_detections


def test_a_part_that_does_not_fit_in_memory_is_not_taken_for_damaged(tmp_path, monkeypatch):
    def out_of_memory(file):
        raise MemoryError

    monkeypatch.setenv("CROPDECK_DATA_DIR", str(tmp_path))
    save_detections("key", Detections(np.array([3]), np.ones((1, 7)), {1: "car"}))
    with monkeypatch.context() as short:
        short.setattr(np, "load", out_of_memory)
        with pytest.raises(MemoryError):
            load_detections({0: "key"})
    (part,) = load_detections({0: "key"})[0]
    assert (part.frames.tolist(), part.boxes.tolist(), part.names) == ([3], [[1] * 7], {1: "car"})
