"""Past a limit, the real command refuses at once and clearly, in little memory. docs/limits.md has the numbers."""

import io
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import cropdeck
import cropdeck_ui
from cropdeck_ui.security import body_limit
from support.sources import said, small_video, write_tar, write_yolo

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")

MIB, GIB = 2**20, 2**30
# The cap leaves no room for anything that is refused here. Each thread of a maths library would take a share of it.
CAPS = f"""
import os, resource
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ARROW_DEFAULT_MEMORY_POOL="system")
resource.setrlimit(resource.RLIMIT_DATA, ({3 * GIB // 2},) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
"""
COMMAND = "from cropdeck_ui.cli import main; main()"
CONVERT = "convert {} --frame-size 640x360 --to csv"


@pytest.fixture(autouse=True)
def in_a_folder_with_a_video(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_video(tmp_path / "clip.avi")


def capped(code, line=""):
    done = subprocess.run(
        [sys.executable, "-c", CAPS + code, *line.split()], capture_output=True, text=True, timeout=120, check=False
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def huge_frames(path):
    sparse(path, b"YUV4MPEG2 W20000 H16 F30:1 C420\nFRAME\n", MIB)


def image_bomb(path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    path.mkdir()
    (path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(MIB))))


def huge_text(path):
    sparse(path, b"1,1,10,10,20,20,1,-1,-1,-1\n" * 1000, 3 * GIB)


def huge_array(path):
    np.lib.format.open_memmap(path, "w+", np.uint8, (100_000_000, 4))


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("clip_1.txt", bytes(65 * MIB))


def many_rows(path):
    table = pa.table({"frame": np.zeros(3_000_000, np.int32)})
    with parquet.ParquetWriter(path, table.schema) as writer:
        for _ in range(7):
            writer.write_table(table)


def repeated_text(path):
    names = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["x" * (MIB // 2)])
    parquet.write_table(pa.table({"class": names}), path, store_schema=False)


def entities(path):
    nested = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    path.write_text(f'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e0 "x">{nested}]><annotations>&e10;</annotations>')


def crowded_frame(path):
    path.write_text("frame,x1,y1,x2,y2\n" + "0,10,10,20,20\n" * 50_001)


def endless_name(path):
    header = tarfile.TarInfo("name")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 7 * GIB
    path.write_bytes(header.tobuf(tarfile.GNU_FORMAT) + bytes(1024))


def many_large_crops(path):
    path.write_text("frame,x1,y1,x2,y2\n" + "0,10,10,20,20\n" * 20_000)


@pytest.mark.parametrize(
    ("make", "name", "line", "message"),
    [
        (huge_frames, "big.y4m", "export {} --whole-frames --out out", "16,384 pixels a side"),
        (image_bomb, "photos", "export {} --whole-frames --out out", "16,384 pixels a side"),
        (huge_text, "gt.txt", CONVERT, "up to 2 GiB"),
        (huge_array, "boxes.npy", CONVERT + " --box-form xyxy", "more than 20,000,000 boxes"),
        (zip_bomb, "labels.zip", CONVERT, "200 times"),
        (many_rows, "boxes.parquet", CONVERT, "more than 20,000,000 boxes"),
        (repeated_text, "boxes.parquet", CONVERT, "up to 2 GiB"),
        (entities, "boxes.xml", CONVERT, "entit"),
        (crowded_frame, "boxes.csv", "export clip.avi --labels {} --out out", "a frame holds up to 50,000"),
        (endless_name, "shard.tar", "export {} --out out", "is damaged"),
        (
            many_large_crops,
            "a.csv",
            "export clip.avi --labels {} --out out --size 1024 --max-gb 0.01",
            "raise the size limit",
        ),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_command_refuses(tmp_path, make, name, line, message):
    make(tmp_path / name)
    done = capped(COMMAND, line.format(name))
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr.partition("Error: ")[2]
    assert not (tmp_path / "out/manifest.csv").exists()


def test_swollen_side_files_are_passed_over_with_a_warning(tmp_path):
    write_yolo(tmp_path / "labels", "clip", [0])
    sparse(tmp_path / "labels/obj.names", b"a\n", GIB)
    (tmp_path / "labels/data.yaml").write_text(f"a: &a {'x' * 100_000}\nnames: [{'*a,' * 20_000}]")
    nested = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
    (tmp_path / "labels/dataset.yaml").write_text(f"a0: &a0 x\n{nested}names: *a12")
    done = capped(COMMAND, CONVERT.format("labels"))
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 2)
    for warning in ("obj.names was ignored: it is over", "data.yaml was ignored: its alias", "dataset.yaml was ign"):
        assert warning in done.stderr


def test_huge_members_of_a_tar_are_passed_over_with_a_warning(tmp_path):
    write_tar(tmp_path / "shard.tar", {"a.avi": (tmp_path / "clip.avi").read_bytes(), "a.txt": "x" * 5 * MIB})
    with tarfile.open(tmp_path / "shard.tar") as archive:
        end = (archive.getmembers(), archive.offset)[1]
    huge = tarfile.TarInfo("a.json")
    huge.size = 3 * GIB
    sparse(tmp_path / "shard.tar", (tmp_path / "shard.tar").read_bytes()[:end] + huge.tobuf(), end + huge.size + MIB)
    done = capped("import cropdeck; print(*cropdeck.open('shard.tar').notices)")
    assert "a.json in shard.tar: it is no video, and is over 2 GiB" in done.stdout.replace(f"{tmp_path}/", "")
    assert "over the limit of 4 MiB" in done.stdout


FULL_FRAMES = """
import numpy as np, pandas as pd, cropdeck
n = np.arange(50_000)
pile = pd.DataFrame({"frame": 0, "x1": 10, "y1": 10, "x2": 20, "y2": 20}, index=n)
column = pile.assign(frame=1, y1=3 * n, y2=3 * n + 2)
column.loc[7] = column.loc[40_000]
project = cropdeck.open("clip.avi", pd.concat([pile, column], ignore_index=True))
doubled = project.suspects.query("reason == 'doubled'")
print((doubled.frame == 0).sum(), doubled.query("frame == 1")[["box", "other_box"]].to_numpy().tolist())
for edit in (lambda: project.edit.draw(0, [1, 1, 5, 5]), lambda: project.edit.paste(0, 1, last=3), project.edit.link):
    try:
        edit()
    except cropdeck.CropdeckError as error:
        print(error)
print(len(project.boxes), project.undo())
"""


def test_full_frames_are_searched_for_doubles_and_take_no_more_boxes():
    found, drawn, pasted, linked, state = capped(FULL_FRAMES).stdout.splitlines()
    assert found == "49999 [[90000, 50007]]"
    assert drawn.startswith("Frame 0 of video 0 would have 50,001 boxes")
    assert pasted.startswith("Frame 1 of video 0 would have 50,001 boxes")
    assert "up to 16,000,000 pairs" in linked
    assert state == "100000 None"


LONG_GAPS = """
import numpy as np, pandas as pd, cropdeck
ends = pd.DataFrame({"frame": [0, 999] * 30_000, "track": np.arange(60_000) // 2, "x1": 9, "y1": 9, "x2": 20, "y2": 20})
for make in (
    lambda: cropdeck.open("long.avi", ends).edit.fill_gaps(1000),
    lambda: cropdeck.open("list.txt", whole_frames=True, list_units="frames"),
):
    try:
        make()
    except cropdeck.CropdeckError as error:
        print(error)
    cropdeck.boxes.table.MAX_BOXES = 1500
"""


def test_filled_gaps_and_whole_frames_are_counted_before_they_are_made(tmp_path):
    small_video(tmp_path / "long.avi", 1000)
    (tmp_path / "list.txt").write_text("long.avi 0 0 900\nlong.avi 1 100 1000\n")
    filled, whole = capped(LONG_GAPS).stdout.splitlines()
    assert filled.startswith("That would make 30,000,000 boxes, and a project holds up to 20,000,000.")
    assert whole.startswith("That would make 1,800 boxes")


def test_a_full_project_takes_no_box_but_may_have_its_labels_replaced(monkeypatch):
    for module in ("labels.limits", "boxes.table"):
        monkeypatch.setattr(f"cropdeck.{module}.MAX_BOXES", 3)
    table = pd.DataFrame({"frame": [0, 1, 2], "x1": 10, "y1": 10, "x2": 20, "y2": 20})
    with cropdeck.open("clip.avi", table) as project, pytest.raises(cropdeck.CropdeckError, match="make 5 boxes"):
        project.edit.paste(0, 3, last=4)
    with cropdeck.open("clip.avi", table.assign(x2=30)) as project:
        assert project.boxes.x2.tolist() == [30] * 3
        assert said(project, "Read 3 boxes")


def test_large_requests_and_uploads_are_refused_whether_or_not_they_give_their_length(monkeypatch):
    monkeypatch.setattr(body_limit, "MAX_UPLOAD_BYTES", 40 * MIB)

    def upload(size):
        yield b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.mp4"\r\n\r\n'
        yield from [bytes(MIB)] * size
        yield b"\r\n--b--\r\n"

    with cropdeck.open("clip.avi") as project, httpx.Client(trust_env=False, timeout=60) as web:
        app = cropdeck_ui.launch(project)
        try:
            for route in ("cropdeck/api/state", "gradio_api/queue/join", "gradio_api/upload"):
                for body in (upload(41), b"".join(upload(41))):
                    reply = web.post(
                        app.url + route, content=body, headers={"Content-Type": "multipart/form-data; boundary=b"}
                    )
                    assert (reply.status_code, "is limited to" in reply.json()["error"]) == (413, True)
            assert web.post(app.url + "gradio_api/upload", files={"files": io.BytesIO(bytes(33 * MIB))}).is_success
        finally:
            app.close()
