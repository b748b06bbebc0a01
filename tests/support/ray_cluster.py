"""Export and detect on a two-node Ray cluster that lives and dies with this process. test_ray.py runs it."""

import json
import sys
from pathlib import Path

from ray._private.node import Node
from ray.cluster_utils import Cluster

import cropdeck
from cropdeck.boxes.table import box_table
from cropdeck.engine import task
from cropdeck.errors import CropdeckError
from cropdeck.export import tasks
from cropdeck.export.dataset import export_dataset
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import open_video
from support import detectors, engine, numbered

# Even with the dashboard off, its process would start, listen on every interface and ask a name server who it is.
Node.start_api_server = lambda *_, **__: None

folder = Path(sys.argv[1])
node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80_000_000}
head = {**node, "include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
cluster = Cluster(initialize_head=True, head_node_args=head)
try:
    cluster.add_node(**node)
    task.CROPS_PER_TASK = 5
    frames = range(numbered.FRAMES)
    boxes = box_table(frame=list(frames), xyxy=list(map(numbered.tag_box, frames)), class_id=0).assign(video=0)
    videos = {0: open_video(numbered.FIXTURES / "numbered/h264.mp4")}
    export_dataset(ExportInput(boxes, videos, {0: "tag"}), folder / "alone", ExportSettings(device="cpu"))

    plain_sink = tasks.SampleSink
    tasks.SampleSink = lambda **fields: engine.KillsItsActor(plain_sink(**fields), folder / "killed")
    report = export_dataset(
        ExportInput(boxes, videos, {0: "tag"}), folder / "ray", ExportSettings(ray=cluster.address, workers=2)
    )
    try:
        export_dataset(
            ExportInput(boxes, videos, {0: "tag"}), folder / "ray", ExportSettings(ray=cluster.address, device="gpu")
        )
    except CropdeckError as error:
        (folder / "said.json").write_text(json.dumps({"warnings": report.warnings, "refusal": str(error)}))
    with cropdeck.open(videos[0].path, project=folder / "detected.cropdeck") as project:
        project.detect(detectors.TagFinder(), every_nth=10, ray=cluster.address)
        project.boxes.to_csv(folder / "detected.csv")
finally:
    cluster.shutdown()
