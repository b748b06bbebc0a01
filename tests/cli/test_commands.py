import io
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import pandas as pd
import pytest

import cropdeck
from cropdeck.plan.settings import ExportSettings
from cropdeck.project.ingest.options import LabelOptions, OpenOptions
from cropdeck.project.saved.settings import save_settings
from cropdeck.training.triton import TritonSettings
from support.footage import encode

EXPORT = "export walkers.mp4 --labels labels --out dataset"
CONVERT = "convert labels --to csv"


def assert_one_error(result, *words):
    assert (result.code, result.out) == (1, "")
    (message,) = result.err.splitlines()
    assert message.startswith("Error: ")
    assert all(word in message for word in words)


def keep_first_frame(sample):
    for file in set(sample.glob("labels/*")) - {sample / "labels/walkers_1.txt"}:
        file.unlink()


def test_the_sample_exports_907_crops_and_makes_no_project(cli, sample):
    result = cli(EXPORT)
    assert result.code == 0
    assert "907 crops" in result.out
    assert "Read 907 boxes in 37 tracks" in result.err
    crops = {crop.relative_to("dataset").as_posix() for crop in Path("dataset").glob("*/*.jpg")}
    assert len(crops) == 907
    assert set(pd.read_csv("dataset/manifest.csv")["path"]) == crops
    assert not list(sample.glob("*.cropdeck"))


def test_flags_reach_the_export(cli, sample):
    keep_first_frame(sample)
    assert cli(f"{EXPORT} --size 32x48 --format png --vid-stride 3 --frame-offset 1").code == 0
    manifest = pd.read_csv("dataset/manifest.csv")
    assert set(manifest["frame"]) == {3}
    assert manifest["path"].str.endswith(".png").all()
    assert cv2.imread(f"dataset/{manifest['path'][0]}").shape == (48, 32, 3)


def test_only_given_flags_are_passed_on_so_that_saved_settings_hold(cli, monkeypatch):
    def export(self, out, *, goal, cancel, **settings):
        raise cropdeck.CropdeckError(str(settings))

    monkeypatch.setattr(cropdeck.Project, "export", export)
    assert cli(f"{EXPORT} --pad 0").err.endswith("Error: {'pad': '0'}\n")


def test_export_says_in_one_line_what_the_project_saved(cli, sample):
    keep_first_frame(sample)
    with cropdeck.open("walkers.mp4", "labels") as project:
        assert "saved" not in cli(EXPORT).err
        project.filter(min_confidence=0.5)
        save_settings(project.store, {"pad": 0.25, "format": "png"})
    (line,) = [line for line in cli(f"{EXPORT} --format jpg").err.splitlines() if "saved" in line]
    assert line == "Using the project's saved filter and settings: --min-confidence=0.5 --pad=0.25"


def test_the_saved_settings_line_gives_flags_that_make_the_same_dataset(cli, sample):
    keep_first_frame(sample)
    with cropdeck.open("walkers.mp4", "labels") as project:
        project.filter(classes=["person", "car"])
        save_settings(project.store, {"drop_blank": True, "seed": 2**32 - 1, "split": "50, 50", "size": "32x48"})
    (line,) = [line for line in cli(EXPORT).err.splitlines() if "project's saved" in line]
    project.path.unlink()
    assert cli(f"{EXPORT}2 {line.partition(': ')[2]}").code == 0
    assert Path("dataset2/manifest.csv").read_text() == Path("dataset/manifest.csv").read_text()


def test_a_goal_holds_for_one_command_and_yields_to_flags(cli, sample):
    keep_first_frame(sample)
    cropdeck.open("walkers.mp4", "labels").close()
    said = cli(f"{EXPORT} --goal classifier --fit letterbox").err
    assert "Using the settings for the goal classifier: " in said
    assert {"--fit=letterbox", "--pad=0.0", "--drop-doubtful"} <= set(
        Path("dataset/dataset_card.md").read_text().split()
    )
    with cropdeck.open("walkers.mp4") as project:
        assert project.goal is None
    assert "'yolo' is not a goal" in cli(f"{EXPORT} --goal yolo").err


def test_export_takes_several_sources_with_filters(cli, sample):
    for name, frames in [("cat/a.avi", 3), ("cat/long.avi", 30), ("dog/a.avi", 2)]:
        Path(name).parent.mkdir(exist_ok=True)
        encode(sample / name, "mpeg4", "yuv420p", frames=frames, size=(64, 48))
    Path("list.txt").write_text("cat/a.avi cat\ncat/long.avi cat\n")
    result = cli("export list.txt dog/a.avi --whole-frames --max-duration 0.5 --size 16 --out dataset")
    assert "max_duration=0.5 left out 1 video" in result.err
    assert pd.read_csv("dataset/manifest.csv")["video"].tolist() == ["cat/a.avi"] * 3 + ["dog/a.avi"] * 2
    assert not list(sample.rglob("*.cropdeck"))


@pytest.mark.parametrize("line", ["export walkers.mp4", f"{EXPORT} --sise 3", "--port 0", "convert", "doctor more"])
def test_a_wrong_use_gives_status_2(cli, line):
    result = cli(line)
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("Usage: cropdeck")


@pytest.mark.parametrize(
    ("command", "settings"),
    [("", OpenOptions), ("export", ExportSettings), ("convert", LabelOptions), ("triton", TritonSettings)],
)
def test_help_shows_every_setting_whole_at_80_columns(cli, monkeypatch, command, settings):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli(f"{command} --help").out
    assert max(map(len, shown.splitlines())) < 80
    assert not re.search(r"<\w|[{…]|--no-resume", shown)
    for name, option in settings.options().items():
        assert re.search(rf"^  --{name.replace('_', '-')}[ ,]", shown, re.MULTILINE)
        assert option.help in " ".join(shown.split())


@pytest.mark.parametrize("command", [EXPORT, f"{CONVERT} --video walkers.mp4"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (Path.unlink, "does not exist"),
        (lambda video: video.write_bytes(b""), "is empty"),
        (lambda video: video.write_bytes(video.read_bytes()[:600]), "truncated"),
        (lambda video: video.write_text("some notes\n" * 50), "not a video"),
    ],
)
def test_a_bad_video_gives_one_message(cli, sample, command, damage, cause):
    damage(sample / "walkers.mp4")
    assert_one_error(cli(command), "walkers.mp4", cause)
    assert not Path("dataset").exists()


@pytest.mark.parametrize("command", [EXPORT, f"{CONVERT} --video walkers.mp4"])
def test_a_malformed_row_gives_one_message_and_the_rest_goes_on(cli, sample, command):
    keep_first_frame(sample)
    (sample / "labels/walkers_2.txt").write_text("0 0.5 0.5 0.1 0.1 0.9 1\n0 0.5 oops\n")
    result = cli(command)
    assert result.code == 0
    assert result.err.count("walkers_2.txt:2") == 1
    assert "oops" not in result.out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{EXPORT} --size big", ["size cannot be 'big'"]),
        (f"{EXPORT} --vid-stride 0", ["vid_stride cannot be '0'"]),
        ("export walkers.mp4 --labels absent --out dataset", ["absent"]),
        ("exprot walkers.mp4", ["cropdeck export"]),
        (CONVERT, ["--video", "--frame-size"]),
        (f"{CONVERT} --frame-size 768", ["1920x1080"]),
        ("convert labels --frame-size 1x1 --to pdf", ["csv"]),
        ("convert absent --to csv", ["absent does not exist"]),
        (f"{CONVERT} --video walkers.mp4 --out walkers.mp4", ["overwritten"]),
    ],
)
def test_a_mistake_gives_one_message(cli, line, words):
    assert_one_error(cli(line), *words)


def test_a_file_that_cannot_be_written_is_named(cli):
    Path("plain").touch()
    result = cli(f"{CONVERT} --frame-size 768x576 --out plain/boxes.csv")
    assert result.code == 1
    assert result.err.splitlines()[-1].startswith("Error: Cannot write to plain")


def test_convert_gives_the_same_table_from_a_video_a_size_and_a_project(cli):
    text = cli(f"{CONVERT} --video walkers.mp4").out
    table = pd.read_csv(io.StringIO(text))
    assert len(table) == 907
    assert table.loc[0].tolist() == pytest.approx([0, 1, 0, "person", 0.998848, 645.534, 244.51, 688.45, 322.031])
    assert cli(f"{CONVERT} --frame-size 768x576 --out boxes.csv").out == ""
    assert Path("boxes.csv").read_text() == text
    cropdeck.open("walkers.mp4", "labels").close()
    assert cli("convert walkers.mp4.cropdeck --to csv").out == text
    assert_one_error(cli("convert walkers.mp4 --to csv"), "its project", "walkers.mp4.cropdeck")
    later = pd.read_csv(io.StringIO(cli(f"{CONVERT} --frame-size 768x576 --frame-offset 2").out))
    assert later["frame"].equals(table["frame"] + 2)
    assert_one_error(cli(f"{CONVERT} --frame-size 768x576 --out walkers.mp4.cropdeck"), "overwritten")


def test_convert_reads_labels_as_they_are_and_overwrites_none(cli, sample):
    with cropdeck.open("walkers.mp4", "labels") as project:
        project.edit.reject(0)
    result = cli(f"{CONVERT} --video walkers.mp4")
    assert len(result.out.splitlines()) == 1 + 907
    assert re.findall(r"[\w.]+\.cropdeck", result.err) == ["walkers.mp4.cropdeck"]
    first = Path("labels/walkers_1.txt").read_bytes()
    assert "overwritten" in cli("convert walkers.mp4.cropdeck --to csv --out labels/walkers_1.txt").err
    assert Path("labels/walkers_1.txt").read_bytes() == first


def test_names_from_files_cannot_drive_the_terminal(cli, sample):
    (sample / "labels/other\x9b2J_1.txt").touch()
    assert "other\\x9b2J" in cli(f"{CONVERT} --video walkers.mp4").err


def test_doctor_cuts_a_crop(cli):
    result = cli("doctor")
    assert result.code == 0
    assert "gave the right frame" in result.out
    assert "exactly the right pixels" in result.out


@pytest.mark.parametrize(
    ("line", "source", "labels", "changed"),
    [
        ("", [], None, {}),
        ("--port 8000 a.mp4 --no-browser", [Path("a.mp4")], None, {"port": 8000, "open_browser": False}),
        ("./export --labels run --frame-offset -2", [Path("export")], Path("run"), {"options": {"frame_offset": "-2"}}),
        ("a b --whole-frames", [Path("a"), Path("b")], None, {"options": {"whole_frames": True}}),
    ],
)
def test_the_app_needs_no_command_word(cli, monkeypatch, line, source, labels, changed):
    calls = []
    server = SimpleNamespace(serve=lambda *arguments, **options: calls.append((arguments, options)))
    monkeypatch.setitem(sys.modules, "cropdeck_ui.cli.serve", server)
    assert cli(line).code == 0
    defaults = {"project": None, "detector": {}, "options": {}, "port": None, "open_browser": True}
    defaults |= {"host": "127.0.0.1", "folders": []}
    assert calls == [((source, labels), defaults | changed)]
