"""How much of a person's time a dataset takes, on ten minutes and on ten hours of footage.

python benchmarks/user.py [--check] [--minutes 10 600] [--goals classifier detector] [--answer-all]

The user knows the truth, and goes the way that the page shows: the goal, Clean up, questions and labels until Cropdeck
says to stop, and a spot check. The footage is a loop of five people who come and go, 384x216 at two frames a second.
The detector's faults repeat every ten minutes, so both lengths are equally faulty. It finds one class, so a
classifier's labels, two teams, must come from the user.
"""

import argparse
import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import av
import pandas as pd

import cropdeck
from cropdeck.project import queries
from cropdeck_ui.state.spot_check import COUNTS, GRIDS
from footage import repeat_clip
from harness import verdict
from support.hard_scenes import SIZE, detections, write_scene, write_video
from support.scene_scores import NOTHING, Truth, true_answer

SCENE, RATE = ("returns", 1), 2
LOOP_FRAMES, FAULT_FRAMES = 400, 1200
QUESTION_S, OTHER_S, ALLOWED_S = 6, 1.5, 600
GOALS = ["classifier", "detector"]
TEAMS, NO_TEAM = ["home", "away"], "nobody"
SCREENFUL = 20


@dataclass
class Work:
    questions: int = 0
    actions: int = 0
    tiles: int = 0

    @property
    def count(self) -> int:
        return self.questions + self.actions + self.tiles

    @property
    def seconds(self) -> float:
        return QUESTION_S * self.questions + OTHER_S * (self.actions + self.tiles)


def write_footage(folder: Path, minutes: int) -> tuple[Path, pd.DataFrame, pd.DataFrame]:
    """The video, its true boxes and its detections."""
    scene, frames = write_scene(*SCENE, folder / "scene"), minutes * 60 * RATE
    with av.open(scene / "video.mp4") as source:
        pictures = [picture.to_ndarray(format="rgb24") for picture in source.decode(video=0)]
    piece = write_video(folder / "loop.mp4", pictures[:LOOP_FRAMES], RATE)
    video = repeat_clip(piece, LOOP_FRAMES, folder / "long.mp4", frames, RATE)
    true = repeated(pd.read_csv(scene / "gt.csv"), LOOP_FRAMES, FAULT_FRAMES)
    found = detections(true, SIZE, seed=0, fps=RATE)
    return video, repeated(true, FAULT_FRAMES, frames), repeated(found, FAULT_FRAMES, frames)


def repeated(boxes: pd.DataFrame, period: int, frames: int) -> pd.DataFrame:
    boxes = boxes[boxes["frame"] < period]
    boxes = pd.concat([boxes.assign(frame=boxes["frame"] + first) for first in range(0, frames, period)])
    return boxes[boxes["frame"] < frames].reset_index(drop=True)


def team_of(objects: pd.Series) -> pd.Series:
    return (objects % 2).map(dict(enumerate(TEAMS))).where(objects != NOTHING, NO_TEAM)


def teams_of_tracks(project: cropdeck.Project, truth: Truth) -> pd.Series:
    """For each track, the team that most of its boxes show, or NO_TEAM."""
    boxes = project.boxes.dropna(subset="track")
    return pd.crosstab(boxes["track"], team_of(truth.objects_in(boxes))).idxmax(axis=1)


def give_teams(project: cropdeck.Project, teams: pd.Series) -> None:
    """Label these tracks, and reject those that are on nothing."""
    tracks = project.boxes["track"]
    for team, some in teams.groupby(teams):
        ids = tracks.index[tracks.isin(some.index)]
        if team == NO_TEAM:
            project.edit.reject(ids)
        else:
            project.edit.set_attribute(ids, "team", team)


def answer_questions(project: cropdeck.Project, truth: Truth, work: Work, answer_all: bool) -> None:
    while len(questions := project.suspects) and (answer_all or questions.attrs["worth_answering"]):
        question = questions.iloc[0]
        answer = project.edit.accept if true_answer(question, project.boxes, truth) else project.edit.dismiss
        answer(question["box"], question["reason"], question["other_box"])
        work.questions += 1
    work.actions += 2  # To open the questions, and to go on.
    outlook = queries.outlook_in_words(*queries.list_questions(project).outlook, len(questions))
    print(f"  {len(questions):,} questions are left. {outlook}")


def label_tracks(project: cropdeck.Project, truth: Truth, work: Work) -> None:
    """Go through Label the rest. As in the page, no suggestion is confirmed unseen."""
    project.edit.add_attribute("team", TEAMS)
    work.actions += 2 + len(TEAMS)
    teams = teams_of_tracks(project, truth)
    while (wanted := min(queries.tracks_to_label(project), SCREENFUL)) and len(rest := project.suggest("team")):
        if "group" in rest:  # Nothing is labelled yet.
            shown = rest.sample(min(wanted, len(rest)), random_state=0)
        else:  # The surest suggestions of each team.
            shown = rest.iloc[rest.groupby("value", dropna=False).cumcount().argsort(kind="stable")[:wanted]]
        true = teams[shown["track"]]
        corrected = true[true.to_numpy() != shown["value"].to_numpy()]
        give_teams(project, true)
        work.tiles += len(shown)
        work.actions += len(corrected) + corrected.nunique() + 2  # To select, to press keys, to confirm and to scroll.


def are_wrong(samples: pd.DataFrame, goal: str, truth: Truth) -> pd.Series:
    """For each sample. A crop is wrong if it is on nothing or has the wrong team, and a frame if any box is amiss."""
    objects = truth.objects_in(samples)
    if goal == "classifier":
        return (team_of(objects) != samples["label"]).groupby(samples["sample"]).any()
    frames = samples.assign(found=objects != NOTHING).groupby("sample")
    expected = frames["frame"].first().map(truth.boxes["frame"].value_counts())
    return ~frames["found"].all() | (frames.size() != expected)


def true_error(project: cropdeck.Project, goal: str, truth: Truth) -> str:
    everything = project.spot_check(count=len(project.boxes))
    error = (
        f"{are_wrong(everything.boxes, goal, truth).mean():.1%} of {everything.total:,} {everything.unit}s are wrong"
    )
    if goal == "classifier":
        return error
    is_found = truth.objects_in(everything.boxes) != NOTHING
    expected = truth.boxes["frame"].isin(everything.boxes["frame"]).sum()
    return f"{error}: {1 - is_found.mean():.1%} of boxes are false, and {1 - is_found.sum() / expected:.1%} are missing"


def play(project: cropdeck.Project, goal: str, truth: Truth, answer_all: bool) -> Work:
    work = Work(actions=5)  # To open the video. The goal and Clean up take two clicks each.
    project.set_goal(goal)
    project.edit.clean_up()
    print(f"  Clean up left {len(project.boxes):,} boxes in {project.boxes['track'].nunique():,} tracks")
    answer_questions(project, truth, work, answer_all)
    if goal == "classifier":
        label_tracks(project, truth, work)

    unit = "crop" if goal == "classifier" else "frame"
    check = project.spot_check(count=COUNTS[unit])
    is_wrong = are_wrong(check.boxes, goal, truth)
    share, low, high = check.finish(check.boxes[check.boxes["sample"].map(is_wrong)])
    work.tiles += check.count
    work.actions += 1 + int(is_wrong.sum()) + math.ceil(check.count / math.prod(GRIDS[unit]))  # Start, mark, turn.
    print(f"  {work.questions} questions, {work.actions} other actions and {work.tiles} tiles: {work.seconds:.0f} s")
    print(f"  The spot check found {share:.1%} wrong ({low:.1%} to {high:.1%})")
    print(f"  In truth, {true_error(project, goal, truth)}")
    if goal == "classifier":  # This shows what the unanswered questions leave in the tracks that nobody looked at.
        give_teams(project, teams_of_tracks(project, truth).replace(NO_TEAM, TEAMS[0]))
        print(f"  If every track had a label, {true_error(project, goal, truth)}")
    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=int, nargs="+", default=[10, 600], help="the short and the long footage")
    parser.add_argument("--goals", nargs="+", choices=GOALS, default=GOALS)
    parser.add_argument("--answer-all", action="store_true", help="go on when told to stop, to see what stopping costs")
    parser.add_argument("--check", action="store_true", help="exit with an error if a target is missed")
    options = parser.parse_args()
    works: dict[str, list[Work]] = {goal: [] for goal in options.goals}
    for minutes in options.minutes:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["CROPDECK_DATA_DIR"] = folder
            video, true, found = write_footage(Path(folder), minutes)
            for goal in options.goals:
                print(f"{minutes} minutes with {len(found):,} detections, for a {goal}", flush=True)
                with cropdeck.open(video, found, project=Path(folder, f"{goal}.cropdeck")) as project:
                    works[goal].append(play(project, goal, Truth(true), options.answer_all))
    rows = []
    for goal, played in works.items():
        short, long = played[0], played[-1]
        rows += [
            (goal, f"{long.count} actions and tiles against {short.count}", "twice", long.count <= 2 * short.count),
            (goal, f"{long.seconds:.0f} s of the user's time", f"{ALLOWED_S} s", long.seconds < ALLOWED_S),
        ]
    verdict(rows)


if __name__ == "__main__":
    main()
