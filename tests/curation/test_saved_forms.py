"""Forms in which people save poses, and which lose rows, values or pictures if they are read naively."""

import io
import json
import pickle
import shlex

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tyro

from graspgen.errors import InputError
from pipelines.curate import Command, main
from tests.curation.samples import (
    JOINTS,
    as_columns,
    as_dicts,
    audit,
    conversation,
    csv_text,
    curate,
    draw,
    is_split,
    json_lines,
    png,
    write_columns,
)

POSES = draw(60)
SPLIT = is_split(POSES)


def kept_rows(curated):
    return pq.read_table(curated.folder / "data")


def npy(array):
    np.save(saved := io.BytesIO(), array)
    return saved.getvalue()


@pytest.mark.parametrize(
    "name, part",
    [("a.pkl", pickle.dumps(as_dicts(POSES))), ("a.npy", npy(POSES)), ("a.npy", npy(as_dicts(POSES)))],
    ids=["pickle", "array", "pickled array"],
)
def test_objects_appended_to_one_file_are_not_cut_to_the_first(tmp_path, name, part):
    (tmp_path / name).write_bytes(part * 2)
    with pytest.raises(InputError, match="one after another"):
        audit(tmp_path / name)


def test_a_spreadsheets_text_does_not_become_numbers(tmp_path):
    cells = {"fingers": '"1,2"', "contact": "none", "phone": "+4930123", "size": '"5"""', "mass": "0.25"}
    header, *lines = csv_text(POSES).splitlines()
    rows = [",".join([header, *cells]), *(",".join([line, *cells.values()]) for line in lines)]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    row = kept_rows(curate(tmp_path / "a.csv", tmp_path / "out")).to_pylist()[0]
    assert [row[name] for name in cells] == ["1,2", "none", "+4930123", '5"', 0.25]


@pytest.mark.parametrize("form, word", [("lh_{}", "lh"), ("{}_actual", "actual")])
@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_column_picks_one_of_two_sets_of_joints(tmp_path, form, word, suffix):
    other = "rh_{}" if word == "lh" else "{}_target"
    names = [pattern.format(joint) for pattern in (form, other) for joint in JOINTS]
    both, path = np.hstack([POSES, 0 * POSES]), tmp_path / f"a{suffix}"
    if suffix == ".jsonl":
        path.write_text(json_lines(as_dicts(both, names)))
    else:
        pq.write_table(pa.table(as_columns(both, names)), path)
    assert audit(path, column=word).flagged("tendon_split").tolist() == SPLIT.tolist()
    if word == "lh":
        assert "Not audited, though some name joints" in repr(audit(path))
    else:
        with pytest.raises(InputError, match="--column"):
            audit(path)


def test_raw_pictures_beside_joint_columns_are_not_fetched(hub, tmp_path):
    path = write_columns(tmp_path / "train.parquet", POSES, image=[png(row, 128, noise=True) for row in range(60)])
    hub.put("lab/raw", {path.name: path.read_bytes()})
    result = audit("lab/raw")
    assert result.flagged("tendon_split").tolist() == SPLIT.tolist()
    assert result.summary["reading"]["other_names"] == ["image"]
    assert hub.bytes_fetched("*.parquet") < path.stat().st_size / 10


@pytest.mark.parametrize("form", ["map", "printed dict", "printed scalars"])
def test_poses_in_one_cell(tmp_path, form):
    maps = pa.map_(pa.string(), pa.float64())
    cells = {
        "map": pa.array([list(pose.items()) for pose in as_dicts(POSES)], maps),
        "printed dict": [repr(dict(zip(JOINTS, pose, strict=True))) for pose in POSES],
        "printed scalars": [repr(list(pose)) for pose in POSES],
    }
    pq.write_table(pa.table({"qpos": cells[form]}), tmp_path / "a.parquet")
    result = audit(tmp_path / "a.parquet", joints=JOINTS * (form == "printed scalars"))
    assert result.flagged("tendon_split").tolist() == SPLIT.tolist()


def test_stacked_episodes_go_whole(tmp_path):
    np.savez(tmp_path / "a.npz", qpos=POSES.reshape(20, 3, -1), reward=np.arange(60).reshape(20, 3), joint_names=JOINTS)
    kept = kept_rows(curate(tmp_path / "a.npz", tmp_path / "out"))
    assert kept["reward"].to_pylist() == np.flatnonzero(np.repeat(~SPLIT.reshape(20, 3).any(axis=1), 3)).tolist()


def test_groups_by_object_are_not_episodes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["011_banana/qpos"], file["025_mug/qpos"], file.attrs["joint_names"] = POSES[:30], POSES[30:], JOINTS
    kept = kept_rows(curate(tmp_path / "a.h5", tmp_path / "out"))
    assert kept["qpos"].to_pylist() == POSES[~SPLIT].tolist()
    assert set(kept["group"].to_pylist()) == {"a.h5/011_banana", "a.h5/025_mug"}


@pytest.mark.parametrize("column, cell", [("images", lambda name: [name]), ("img_path", str)])
def test_pictures_that_rows_name_come_along(tmp_path, column, cell):
    (tmp_path / "source/images").mkdir(parents=True)
    for row in range(60):
        (tmp_path / f"source/images/{row}.png").write_bytes(png(row))
    records = [pose | {column: cell(f"images/{row}.png")} for row, pose in enumerate(as_dicts(POSES))]
    (tmp_path / "source/train.jsonl").write_text(json_lines(records))
    folder = curate(tmp_path / "source", tmp_path / "out").folder
    assert [(folder / f"images/{row}.png").read_bytes() for row in range(60)] == list(map(png, range(60)))
    assert {tile["rendered"] for tile in audit(folder).report.evidence["gallery"]} == {False}


def test_curating_rows_of_which_none_can_be_parsed_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text(json_lines([dict.fromkeys(JOINTS, "12°")] * 3))
    with pytest.raises(InputError, match=r"no rule was checked.*12°"):
        curate(tmp_path / "a.jsonl", tmp_path / "out")


def test_the_cards_command_makes_the_same_rows_and_their_files_are_named(tmp_path, monkeypatch):
    for name, poses in (("banana", POSES[:30]), ("mug", POSES[30:])):
        write_columns(tmp_path / f"my poses/{name}.parquet", np.degrees(poses))
    first = curate(tmp_path / "my poses", tmp_path / "out", unit="deg", max_split_rad=1.0)
    record = first.manifest["curation"]
    assert list(record["source_files"].values()) == ["banana.parquet", "mug.parquet"]
    assert record["command"] in (first.folder / "README.md").read_text() and str(tmp_path) not in json.dumps(record)
    monkeypatch.chdir(tmp_path)
    main(tyro.cli(Command, args=shlex.split(record["command"])[3:], config=(tyro.conf.OmitArgPrefixes,)))
    assert pq.read_table("CURATED/data").equals(kept_rows(first))


def test_a_table_in_memory_gets_a_message():
    with pytest.raises(InputError, match="not a Table"):
        audit(pa.table(as_columns(POSES)))


def test_one_name_with_test_in_it_does_not_hide_the_other_files(tmp_path):
    for name, poses in (("mug", POSES[:25]), ("valve", POSES[25:50]), ("test_tube", POSES[50:])):
        write_columns(tmp_path / f"{name}.parquet", poses)
    assert audit(tmp_path).flagged("tendon_split").tolist() == SPLIT.tolist()


def test_a_file_without_poses_in_a_folder_gets_a_remedy(tmp_path):
    (tmp_path / "poses.csv").write_text(csv_text(POSES))
    (tmp_path / "objects.csv").write_text("name,mass\nmug,1\n")
    with pytest.raises(InputError, match=r"objects\.csv: .*give the pose file alone"):
        audit(tmp_path)


def test_radians_that_are_read_as_degrees_are_pointed_out(tmp_path):
    write_columns(tmp_path / "source/degrees.parquet", np.degrees(POSES))
    write_columns(tmp_path / "source/radians.parquet", POSES)
    said = "1 file read as degrees look like radians, first radians.parquet"
    assert said in audit(tmp_path / "source", unit="deg").summary["verdict"][2]
    assert said in repr(curate(tmp_path / "source", tmp_path / "out", unit="deg"))


def test_another_hands_tags_are_shown(tmp_path):
    (tmp_path / "a.jsonl").write_text(json_lines([{"conversations": conversation("<if_mcp>0.1</if_mcp>")}]))
    with pytest.raises(InputError, match=r"its tags \(if_mcp\)"):
        audit(tmp_path / "a.jsonl")


def test_one_rule_needs_no_list(tmp_path):
    def bent(poses):
        return poses["FFJ1"] > 1

    flagged = audit(write_columns(tmp_path / "a.parquet", POSES), rules=bent).flagged("bent")
    assert flagged.tolist() == (POSES[:, JOINTS.index("FFJ1")] > 1).tolist()
