"""What an editor offers for the public calls."""

import typing

import pytest

import cropdeck
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.boxes.filter import BoxFilter
from cropdeck.plan.settings import ExportSettings
from cropdeck.project import OpenOptions
from cropdeck.training.settings import LoaderSettings
from cropdeck.training.triton import TritonSettings


@pytest.mark.parametrize(
    ("call", "name", "settings"),
    [
        (cropdeck.open, "options", OpenOptions),
        (cropdeck.Project.add, "options", OpenOptions),
        (cropdeck.Project.filter, "limits", BoxFilter),
        (cropdeck.Project.detect, "settings", DetectSettings),
        (cropdeck.Project.export, "settings", ExportSettings),
        (cropdeck.Project.crops, "settings", LoaderSettings),
        (cropdeck.Project.export_triton, "settings", TritonSettings),
    ],
)
def test_typed_keywords_match_the_settings(call, name, settings):
    (keywords,) = typing.get_args(call.__annotations__[name])
    hints = typing.get_type_hints(keywords)
    assert hints.keys() == settings.options().keys()
    for key, option in settings.options().items():
        if option.choices:
            literal = typing.get_args(hints[key])[0] if option.optional else hints[key]
            assert set(typing.get_args(literal)) == set(option.choices), key
    assert "Args:" in call.__doc__
    assert "Returns:" in call.__doc__


def test_the_package_exports_its_version_and_result_types():
    assert cropdeck.__version__[0].isdigit()
    assert all(getattr(cropdeck, name) for name in cropdeck.__all__)


def test_a_setting_without_effect_gets_a_warning(project, tmp_path):
    report = project.export(tmp_path / "out", size=16, max_per_class=1, format="png", quality=50)
    assert any(line.startswith("quality has no effect") for line in report.warnings)
