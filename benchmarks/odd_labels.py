"""How well wrong labels are found, and how few questions right ones raise. See docs/performance.md.

    python benchmarks/odd_labels.py tracks SCENE [--draws 200]
    python benchmarks/odd_labels.py stills SCENE... [--model NAME]
    python benchmarks/odd_labels.py fashion FOLDER [--count 3000] [--model NAME]
    python benchmarks/odd_labels.py many-tracks --count 1000000
    python benchmarks/odd_labels.py many-photos --count 100000

A scene is a folder as for benchmarks/cleanup. Its classes are the roles in its roles.csv, if it has one. FOLDER has
Fashion-MNIST's t10k files, as Debian's dataset-fashion-mnist installs them. `--keep FOLDER` keeps the embeddings.
"""

import argparse
import gzip
import os
import tempfile
import time
from collections.abc import Callable, Sized
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import cropdeck
from cropdeck.boxes.table import XYXY
from cropdeck.project import queries
from cropdeck.project.appearance.embeddings import cached_embeddings
from cropdeck.project.review.odd_labels import odd_labels
from footage import repeat_clip
from harness import verdict
from support.shapes import across, write_photos, write_shapes

STILLS_A_SCENE, BOXES_A_SCENE = 15, 150
WRONG_TRACKS, FIRST_QUESTIONS, WRONG_SHARE = 3, 6, 0.03
SCREENFUL = 44  # Four of the five rows that show at 1280x800.
ORDER = queries.GridQuery("box", "odd", False, False, None)


def true_boxes(scene: Path) -> pd.DataFrame:
    boxes = pd.read_csv(scene / "gt.csv")
    if (scene / "roles.csv").exists():
        boxes["class_name"] = boxes["track"].map(pd.read_csv(scene / "roles.csv", index_col="track")["role"])
    return boxes[["frame", "track", "class_name", *XYXY]]


def write_stills(scenes: list[Path], folder: Path) -> pd.DataFrame:
    """Evenly spaced frames of each scene, shuffled into one folder, with their true boxes and no tracks."""
    tables, random = [], np.random.default_rng(0)
    for scene in scenes:
        boxes, video = true_boxes(scene), cv2.VideoCapture(str(next(scene.glob("video.*"))))
        count = min(STILLS_A_SCENE, BOXES_A_SCENE * boxes["frame"].nunique() // len(boxes))
        frames = np.linspace(0, boxes["frame"].max(), count).astype(int).tolist()
        names = {frame: f"{random.integers(10**8, 10**9)}.jpg" for frame in frames}
        if not all((folder / name).exists() for name in names.values()):
            for frame in range(frames[-1] + 1):
                if video.grab() and frame in names:
                    cv2.imwrite(str(folder / names[frame]), video.retrieve()[1])
        tables.append(boxes.assign(image=boxes["frame"].map(names)).dropna(subset="image"))
    return pd.concat(tables, ignore_index=True).drop(columns=["frame", "track"])


def write_fashion(source: Path, count: int, folder: Path) -> pd.DataFrame:
    pixels, labels = (
        np.frombuffer(gzip.decompress((source / f"t10k-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    names = [f"{number:05}.png" for number in range(count)]
    for name, picture in zip(names, pixels.reshape(-1, 28, 28), strict=False):
        if not (folder / name).exists():
            cv2.imwrite(str(folder / name), picture)
    classes = [f"kind {label}" for label in labels[:count]]
    return pd.DataFrame({"image": names, "class_name": classes, "x1": 0, "y1": 0, "x2": 28, "y2": 28})


def with_wrong(classes: pd.Series, count: int, random: np.random.Generator) -> pd.Series:
    """Some get any other of the classes."""
    wrong = classes.copy()
    for key in random.choice(classes.index, count, replace=False):
        wrong[key] = random.choice(np.setdiff1d(classes.unique(), classes[key]))
    return wrong


def set_classes(project: cropdeck.Project, classes: pd.Series) -> None:
    """By box id, as if they had been imported."""
    with project.store.step("Import", undoable=False) as step:
        step.assign(classes.index.to_numpy(), class_id=classes.to_numpy())


def doubted(project: cropdeck.Project) -> pd.DataFrame:
    """The odd_label questions in the order of `project.suspects`, which would also search for all the others."""
    found = [(odd.box, odd.chance, len(odd.boxes)) for odd in odd_labels(project.store, project.catalog)]
    table = pd.DataFrame(found, columns=["box", "chance", "crops"])
    return table.take(np.argsort(-table["chance"] * table["crops"]))


def without_mistakes(project: cropdeck.Project, objects: pd.Series, draws: int) -> list[tuple[str, str, str, bool]]:
    """Questions about true classes, and about classes that cannot be seen. `objects` has each box's."""
    true, random, counts = project.boxes["class_id"], np.random.default_rng(0), {}
    classes, counts["true classes"] = true.groupby(objects).first(), [len(doubted(project))]
    for _ in range(draws):
        is_moved = (classes == classes.mode()[0]) & (random.random(len(classes)) < 0.3)
        shuffled = pd.Series(random.permutation(classes), classes.index)
        for name, given in (("a class split", classes.mask(is_moved, true.max() + 1)), ("classes shuffled", shuffled)):
            set_classes(project, objects.map(given))
            counts.setdefault(name, []).append(len(doubted(project)))
    set_classes(project, true)
    most = max(FIRST_QUESTIONS, 0.01 * len(classes))
    return [
        (name, f"{np.mean(one):.1f} questions, at most {max(one)}, of {len(classes)}", f"{most:.0f}", max(one) <= most)
        for name, one in counts.items()
    ]


def score_tracks(project: cropdeck.Project, draws: int) -> list[tuple[str, str, str, bool]]:
    tracks, random, found, listed, asked = project.boxes["track"], np.random.default_rng(2), [], [], []
    true, rows = project.boxes["class_id"].groupby(tracks).first(), without_mistakes(project, tracks, draws // 10)
    for _ in range(draws):
        set_classes(project, tracks.map(given := with_wrong(true, WRONG_TRACKS, random)))
        questions, is_wrong = doubted(project), given != true
        asked.append(questions.assign(right=is_wrong[tracks[questions["box"]]].to_numpy()))
        found.append(asked[-1]["right"][:FIRST_QUESTIONS].sum())
        first = tracks[queries.make_listing(project, ORDER).covers[:FIRST_QUESTIONS]]
        listed.append(is_wrong[first].sum())
    for name, counts in (("six questions", found), ("six tiles", listed)):
        share = np.mean(np.equal(counts, WRONG_TRACKS))
        measured = f"{np.mean(counts):.2f} of 3; worst {min(counts)}; all in {share:.1%} of {draws} draws"
        rows.append((name, measured, "all three", share == 1))
    return rows + honesty(asked)


def score_photos(project: cropdeck.Project, draws: int) -> list[tuple[str, str, str, bool]]:
    true, random, found, asked = project.boxes["class_id"], np.random.default_rng(1), [], []
    count, rows = round(WRONG_SHARE * len(true)), without_mistakes(project, true.index.to_series(), 2)
    for _ in range(draws):
        set_classes(project, given := with_wrong(true, count, random))
        questions, is_wrong = doubted(project), given != true
        asked.append(questions.assign(right=is_wrong[questions["box"]].to_numpy()))
        found.append(is_wrong[queries.make_listing(project, ORDER).covers[:SCREENFUL]].sum())
    measured = f"{np.mean(found):.1f} of {count} wrong ones in {SCREENFUL} tiles; worst {min(found)}"
    return [*rows, ("first screenful", measured, "most", 2 * min(found) > min(count, SCREENFUL)), *honesty(asked)]


def honesty(draws: list[pd.DataFrame]) -> list[tuple[str, str, str, bool]]:
    asked, rows = pd.concat(draws), []
    for span, some in asked.groupby(pd.cut(asked["chance"], [0, 0.5, 0.9, 1]), observed=True):
        chance, right = some["chance"].mean(), some["right"].mean()
        measured = f"{len(some) / len(draws):.1f} questions, of which {right:.0%} are about a wrong class"
        rows.append((f"given {span}", measured, f"about {chance:.0%}", right >= chance - 0.1))
    return rows


def time_calls(project: cropdeck.Project) -> None:
    """On top of the analysis, with 3% of the classes wrong."""

    def timed(what: str, call: Callable[[], Sized | None]) -> None:
        started, cpu = time.perf_counter(), time.process_time()
        count = "" if (found := call()) is None else f": {len(found):,}"
        print(f"{time.perf_counter() - started:6.2f} s, {time.process_time() - cpu:6.2f} s of CPU  {what}{count}")

    print(f"{len(boxes := project.boxes):,} boxes")
    timed("reading the embeddings", lambda: cached_embeddings(project.store, project.catalog).ids)
    timed("the first order", lambda: queries.make_listing(project, ORDER).covers)
    timed("the odd labels", lambda: odd_labels(project.store, project.catalog))
    timed("the first search for all questions", lambda: project.suspects)
    project.edit.relabel(boxes.index[0], int(boxes["class_id"].max()) + 1)
    timed("the order after an edit", lambda: queries.make_listing(project, ORDER).covers)
    timed("the questions after it", lambda: project.suspects)


def large_labels(folder: Path, count: int, *, tracked: bool) -> tuple[Path, pd.DataFrame]:
    """Generated shapes of 20 classes: tracks of 100 boxes in a video that repeats, or six boxes to a photo."""
    random = np.random.default_rng(0)
    if tracked:
        passes = [across(one % 20, 100 * (one // 6), one % 6, length=100) for one in range(72)]
        loop, turns = write_shapes(folder / "loop.mp4", passes), -(-count // 7200)
        source = repeat_clip(folder / "loop.mp4", 1200, folder / "long.mp4", 1200 * turns)
        boxes = [loop.assign(frame=loop["frame"] + 1200 * n, track=loop["track"] + 72 * n) for n in range(turns)]
        table = pd.concat(boxes, ignore_index=True).drop(columns="class_id").rename(columns={"thing": "class_id"})
    else:
        source, table = folder, write_photos(folder, random.integers(20, size=count))
    objects = table["track"].to_numpy() if tracked else table.index.to_numpy()
    slips = (random.random(objects.max() + 1) < WRONG_SHARE) * random.integers(1, 20, objects.max() + 1)
    return source, table.assign(class_id=(table["class_id"] + slips[objects]) % 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["tracks", "stills", "fashion", "many-tracks", "many-photos"])
    parser.add_argument("sources", nargs="*", type=Path)
    parser.add_argument("--model", help="an image model to use beside the colours")
    parser.add_argument("--count", type=int, default=3000, help="how many boxes, but for a scene")
    parser.add_argument("--draws", type=int, default=10, help="how many times to choose the wrong classes")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--check", action="store_true", help="exit with an error if a target is missed")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        kept = given.keep or Path(temporary)
        os.environ["CROPDECK_DATA_DIR"] = str(kept / "data")
        source = kept / (given.what if given.what == "stills" else f"{given.what}-{given.count}")
        source.mkdir(parents=True, exist_ok=True)
        if given.what == "tracks":
            source, boxes = next(given.sources[0].glob("video.*")), true_boxes(given.sources[0])
        elif given.what == "stills":
            boxes = write_stills(given.sources, source)
        elif given.what == "fashion":
            boxes = write_fashion(given.sources[0], given.count, source)
        else:
            source, boxes = large_labels(source, given.count, tracked=given.what == "many-tracks")
        with cropdeck.open(source, boxes, project=Path(temporary, "odd.cropdeck")) as project:
            project.analyze(given.model)
            if given.what.startswith("many"):
                time_calls(project)
            else:
                verdict((score_tracks if given.what == "tracks" else score_photos)(project, given.draws))


if __name__ == "__main__":
    main()
