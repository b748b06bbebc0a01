"""Small YOLO models of Ultralytics' own designs, with made-up weights that give boxes which depend on the picture."""

import os
from pathlib import Path

import cv2
import numpy as np

from cropdeck.boxes.geometry import iou

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")

SAMPLE = Path(__file__).parents[2] / "sample_data" / "walkers.mp4"


def make_weights(design, path, *, size=160, boxes=12, video=SAMPLE):
    """Random weights, scaled so that a frame of `video` gets about this many confident boxes."""
    import torch
    from ultralytics import YOLO
    from ultralytics.data.augment import LetterBox

    torch.manual_seed(0)
    model = YOLO(f"{design}.yaml")
    network, head = model.model, model.model.model[-1]
    frame = LetterBox(size, auto=True)(image=cv2.VideoCapture(str(video)).read()[1])
    pixels = torch.from_numpy(np.stack([frame, frame[:, ::-1]])[..., ::-1].copy()).permute(0, 3, 1, 2) / 255
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            # A deep random network is chaotic unless it is nearly linear.
            layer.weight.data.fill_(0.3), layer.bias.data.fill_(1.0)

    def scale_scores(layer, _, scores):
        centres = scores.mean(dim=(0, 2, 3))
        gain = 3 / (scores - centres[:, None, None]).std()
        best = ((scores - centres[:, None, None]) * gain).amax(dim=1).flatten()
        layer.weight *= gain
        layer.bias.copy_((layer.bias - centres) * gain - best.topk(min(boxes * 2 // 3, len(best))).values[-1])

    branches = [branch for name in ("cv3", "one2one_cv3") for branch in getattr(head, name, ())]
    hooks = [branch[-1].register_forward_hook(scale_scores) for branch in branches]
    with torch.no_grad():
        network.train()(pixels)
    for hook in hooks:
        hook.remove()
    for branch in head.cv4 if model.task == "segment" else ():
        branch[-1].bias.data.fill_(1.0)  # Ultralytics drops a box whose mask is empty.
    network.names = {number: f"thing {number}" for number in range(head.nc)}
    torch.save({"model": network.eval(), "train_args": {"imgsz": size, "task": model.task}}, path)
    return path


def train_weights(path, *, steps=300, device="cuda"):
    """A YOLO11n that has learnt the boxes of the sample's first 50 frames. It takes about 20 seconds on a GPU."""
    import torch
    from ultralytics import YOLO
    from ultralytics.cfg import get_cfg

    torch.manual_seed(0)
    network, video = YOLO("yolo11n.yaml").model.to(device).train(), cv2.VideoCapture(str(SAMPLE))
    frames = np.stack([cv2.resize(video.read()[1], (640, 360))[..., ::-1] for _ in range(50)])
    pixels = torch.from_numpy(frames).to(device).permute(0, 3, 1, 2) / 255
    files = [SAMPLE.with_name("labels") / f"walkers_{frame}.txt" for frame in range(1, 51)]
    labels = [torch.tensor(np.loadtxt(file, usecols=range(5), ndmin=2)).float() for file in files]
    network.args, optimizer = get_cfg(), torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        chosen, top = torch.randperm(50)[:8].tolist(), int(torch.randint(25, ()))
        rows = torch.cat([torch.nn.functional.pad(labels[n], (1, 0), value=at) for at, n in enumerate(chosen)])
        boxes = (rows[:, 2:] * torch.tensor([1, 360, 1, 360]) + torch.tensor([0, top, 0, 0])) / torch.tensor(
            [1, 384] * 2
        )
        pictures = torch.nn.functional.pad(pixels[chosen], (0, 0, top, 24 - top), value=114 / 255)
        batch = {"img": pictures, "batch_idx": rows[:, 0], "cls": rows[:, 1:2], "bboxes": boxes}
        network.loss({name: values.to(device) for name, values in batch.items()})[0].sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimizer.step(), optimizer.zero_grad(), schedule.step()
    del network.criterion
    torch.save({"model": network.cpu().eval(), "train_args": {"imgsz": 640, "task": "detect"}}, path)
    return path


def share_found(ours, theirs, *, confidence=0.5, min_iou=0.9):
    """The share of their confident boxes that one of ours overlaps, on the same frame and of the same class."""
    found = []
    for row in theirs[theirs[:, 5] >= confidence]:
        near = ours[(ours[:, 0] == row[0]) & (ours[:, 6] == row[6])]
        found.append(iou(near[:, 1:5], row[1:5]).max(initial=0) >= min_iou)
    return np.mean(found)


def export_onnx(weights, path, **options):
    from ultralytics import YOLO

    return Path(YOLO(weights).export(format="onnx", **{"simplify": False} | options)).rename(path)


def predicted(model, video, **options):
    """What `yolo predict` finds, as rows of frame, x1, y1, x2, y2, confidence and class."""
    from ultralytics import YOLO

    results = YOLO(model).predict(str(video), stream=True, verbose=False, **options)
    return np.vstack([np.insert(one.boxes.data.cpu().numpy(), 0, frame, axis=1) for frame, one in enumerate(results)])


def differences(ours, theirs):
    """For each of their rows: how far off our nearest of its frame and class is, in pixels and confidence."""
    found = np.full((len(theirs), 2), np.inf)
    for number, row in enumerate(theirs):
        if len(near := ours[(ours[:, 0] == row[0]) & (ours[:, 6] == row[6])]):
            pixels = np.abs(near[:, 1:5] - row[1:5]).max(axis=1)
            confidences = np.abs(near[:, 5] - row[5])
            best = (pixels + confidences).argmin()
            found[number] = pixels[best], confidences[best]
    return found


def rows_of(project):
    return project.boxes[["frame", "x1", "y1", "x2", "y2", "confidence", "class_id"]].to_numpy(float)
