"""Identities in what an export writes, and the look-alikes that its split divides."""

import json
import tarfile

import pandas as pd

SMALL = {"size": 16, "device": "cpu", "every_nth": 50}


def test_manifest_shards_and_batches_have_the_identity(project, out):
    project.edit.same_object([(0, 4), (0, later := project.edit.split(4, 50))])
    loose = project.edit.draw(0, (1, 1, 30, 30))
    project.export(out, **SMALL, layout="webdataset", workers=1)
    rows = pd.concat(batch.rows for batch in project.crops(**SMALL))
    assert rows["identity"].equals(project.boxes.loc[rows.index, "identity"])
    assert rows.index[rows["identity"].isna()].tolist() == [loose]
    assert rows.loc[rows["track"] == later, "identity"].tolist() == [4]
    manifest = pd.read_csv(out / "manifest.csv", dtype={"identity": "Int64"})
    assert manifest["identity"].array.equals(rows["identity"].array)
    with tarfile.open(out / "shard-000000.tar") as shard:
        facts = [json.load(shard.extractfile(member)) for member in shard if member.name.endswith(".json")]
    assert {one["identity"] for one in facts} == {None, *rows["identity"].dropna()}
