"""How good a dataset the classifier goal's defaults make, on scenes with true identities.

    python benchmarks/classifier_defaults.py SCENE... [--reversed] [--train]

A scene is a folder as `support.scene_scores.Scene` reads it. Its detections get Clean up and 20 true answers. Each
track is then labelled by the object that it mostly shows: by its role if there is a roles.csv, or else by its number.
`--train` also fits a linear head on a frozen ResNet-18, and needs PyTorch, timm and scikit-learn.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cropdeck
from cropdeck.plan.goals import DEFAULTS
from cropdeck.plan.plan import plan_crops
from cropdeck.project.output.snapshot import take_snapshot

sys.path += [str(Path(__file__).parent.parent / "tests"), str(Path(__file__).parent / "cleanup")]

from perturbations import backwards

from support.scene_scores import EXCUSED, XYXY, Scene, true_answer

ANSWERS, SPLITS, HELD_OUT = 20, 10, 1 / 3
# Smaller than the default, to spare the CPU.
SIDE = 64
TEST_STEP = 15
RIDGE = 1000

WIDE = {"fit": "expand", "pad": 0.1}
ANY_BOX = {"origins": None, "max_overlap": None, "drop_doubtful": False}
VARIANTS = {
    # Neighbouring frames are near copies, so a fifth of them stand in for all.
    "No goal": WIDE | ANY_BOX | {"max_per_track": None, "every_nth": 5, "group_look_alikes": False},
    "Classifier": {},
    "expand, pad 0.1": WIDE,
    "any box": ANY_BOX,
    "with doubtful": {"drop_doubtful": False},
    "10 a track": {"max_per_track": 10},
}


def prepare(project, truth, roles):
    """Clean up, answer and label. Returns the boxes, with the `object` in each and the `owner` of its track."""
    project.set_goal("classifier")
    project.edit.clean_up()
    for _ in range(ANSWERS):
        if (questions := project.suspects).empty:
            break
        question = questions.iloc[0]
        answer = project.edit.accept if true_answer(question, project.boxes, truth) else project.edit.dismiss
        other = None if pd.isna(question["other_box"]) else int(question["other_box"])
        answer(int(question["box"]), question["reason"], other)
    boxes = project.boxes.assign(object=truth.objects_in(project.boxes))
    owners = boxes[boxes["object"] >= 0].groupby("track")["object"].agg(lambda objects: objects.mode()[0])
    boxes["owner"] = boxes["track"].map(owners).astype(float)
    # A track on nothing gets a label too, as from someone who is not looking, and all its crops are wrong.
    labels = boxes["owner"].map(roles).fillna(roles.mode()[0])
    project.edit.add_attribute("label", sorted(set(roles)))
    for label, ids in boxes.groupby(labels).groups.items():
        project.edit.set_attribute(ids.tolist(), "label", label)
    return boxes.assign(label=labels)


def leaking_share(project, boxes, settings):
    """The share of the crops in val whose object is in train too, over several seeds."""
    shares = []
    for seed in range(SPLITS):
        inputs, saved = take_snapshot(project.store, project.catalog)
        sides = plan_crops(inputs, saved.updated(settings | {"split": "70/30", "seed": seed})).samples["split"]
        objects = boxes["object"][sides.index]
        shares.append(objects[(sides == "val") & (objects >= 0)].isin(objects[sides == "train"]).mean())
    return np.mean(shares)


def embeddings(footage, boxes, shape):
    """ResNet-18's features for each box, cut with these crop settings, on the boxes' index."""
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    model = model.to(memory_format=torch.channels_last)
    form = {name: model.pretrained_cfg[name] for name in ("mean", "std")}
    numbered = boxes[["frame", *XYXY]].assign(track=np.arange(len(boxes)))
    features = np.zeros((len(boxes), model.num_features), np.float32)
    with (
        tempfile.TemporaryDirectory() as folder,
        cropdeck.open(footage, numbered, project=Path(folder, "crops.cropdeck"), vid_stride=1) as project,
        torch.inference_mode(),
    ):
        for batch in project.crops(size=SIDE, device="cpu", **form, **shape):
            features[batch.rows["track"].to_numpy(int)] = model(
                torch.from_dlpack(batch.images).permute(0, 3, 1, 2)
            ).numpy()
    return pd.DataFrame(features, boxes.index)


def held_out(scene, roles, seed):
    """For each object, the frames to test on: all for a third of each role, or a third if it is a class itself."""
    random, spans = np.random.default_rng(seed), scene.true.groupby("track")["frame"].agg(["min", "max"])
    if roles.is_unique:
        length = spans["max"] - spans["min"]
        first = spans["min"] + length * random.uniform(0, 1 - HELD_OUT, len(spans))
        return pd.DataFrame({"min": first, "max": first + length * HELD_OUT})
    chosen = [random.permutation(ids)[: round(len(ids) * HELD_OUT)] for ids in roles.groupby(roles).groups.values()]
    return spans.loc[np.concatenate(chosen)]


def accuracies(scene, roles, train, test, features):
    """One for each split. Every variant is tested on the same detections, covered and unsure ones included."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    for seed in range(SPLITS):
        spans = held_out(scene, roles, seed)
        is_held, is_tested = (
            boxes["frame"].astype(int).between(boxes["owner"].map(spans["min"]), boxes["owner"].map(spans["max"]))
            for boxes in (train, test)
        )
        head = make_pipeline(StandardScaler(), RidgeClassifier(alpha=RIDGE))
        head.fit(features.loc[train.index[~is_held]], train["label"][~is_held])
        yield head.score(features.loc[test.index[is_tested]], test["label"][is_tested])


def trained(scene, roles, boxes, chosen):
    """By variant, the accuracy on each split. Each crop is embedded once."""
    test = scene.bare[scene.bare["frame"] % TEST_STEP == 0]
    test = test.assign(owner=scene.truth().objects_in(test)).query("owner >= 0")
    test = test.assign(label=test["owner"].map(roles)).set_axis(-1 - np.arange(len(test)))
    shapes = {name: {key: (DEFAULTS["classifier"] | VARIANTS[name])[key] for key in WIDE} for name in chosen}
    scores = {}
    for shape in {str(one): one for one in shapes.values()}.values():
        names = [name for name in chosen if shapes[name] == shape]
        wanted = boxes.loc[np.unique(np.concatenate([chosen[name] for name in names]))]
        features = embeddings(scene.footage, pd.concat([wanted, test]), shape)
        scores |= {name: list(accuracies(scene, roles, boxes.loc[chosen[name]], test, features)) for name in names}
    return pd.DataFrame(scores)


def measure(folder, *, is_reversed, trains):
    scene = backwards(Scene.load(folder)) if is_reversed else Scene.load(folder)
    objects = scene.true["track"].unique()
    roles = pd.Series(objects, objects).map("object {}".format)
    if (folder / "roles.csv").exists():
        roles = pd.read_csv(folder / "roles.csv").set_index("track")["role"]
    chosen, rows = {}, {}
    with scene.opened("bare") as project:
        boxes = prepare(project, scene.truth(), roles)
        for name, settings in VARIANTS.items():
            chosen[name] = project.spot_check(len(boxes), label_by="label", **settings).boxes.index
            judged = boxes.loc[chosen[name]].query(f"object != {EXCUSED}")
            is_right = judged["object"].map(roles) == judged["label"]
            present = f"{judged['object'][is_right].nunique()} of {len(objects)}"
            rows[name] = {"crops": len(chosen[name]), "wrong %": 100 - 100 * is_right.mean(), "objects": present}
        if not roles.is_unique:
            apart, grouped = (leaking_share(project, boxes, {"group_look_alikes": on}) for on in (False, True))
            print(f"Crops in val whose object is in train: {apart:.0%}, and {grouped:.0%} with look-alikes grouped.")
    table = pd.DataFrame.from_dict(rows, orient="index")
    if trains:
        scores = trained(scene, roles, boxes, chosen)
        table["accuracy %"], table["deviation"] = 100 * scores.mean(), 100 * scores.std()
        table["beats no goal"] = scores.gt(scores["No goal"], axis=0).sum().map(f"{{}} of {SPLITS}".format)
    print(f"{scene.name}{', reversed' * is_reversed}\n{table.round(2).to_string()}\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--reversed", action="store_true")
    parser.add_argument("--train", action="store_true")
    arguments = parser.parse_args()
    for folder in arguments.scenes:
        measure(folder, is_reversed=arguments.reversed, trains=arguments.train)
