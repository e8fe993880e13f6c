import json
import shutil
import signal
import threading
import time

import mujoco
import numpy as np
import pytest
import trimesh

from graspgen.building import build, shard_runner
from graspgen.building.catalogue import build_catalogue, build_grasps
from graspgen.building.options import BuildOptions
from graspgen.building.provenance import provenance
from graspgen.common.manifest import list_files, verify_files
from graspgen.common.progress import Progress
from graspgen.errors import InputError
from graspgen.sets.grasp_set import load_grasps
from graspgen.verify.row_test import HELD, RowTest

OPTIONS = {"total": 300, "test": 40, "test_wide": 10}
QUICK = {"total": 100, "test": 0, "verify": "none"}


class LastNote(Progress):
    def note(self, text):
        self.text = text


@pytest.fixture(scope="module", autouse=True)
def plan_each_scene_once():
    plans, plan_search = {}, build.plan_search

    def remembered(scene, seed, device, pick, grip, threads):
        key = (
            scene.xml.partition("\n")[2],
            seed,
            pick,
            grip,
            threads,
            scene.regions.members,
        )  # The first line has the object's name.
        if key not in plans:
            plans[key] = plan_search(scene, seed, device, pick, grip, threads)
        return plans[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "plan_search", remembered)
        yield


@pytest.fixture(scope="module")
def grasps(tmp_path_factory):
    return build_grasps("cube", out=tmp_path_factory.mktemp("sets"), workers=2, **OPTIONS)


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(build, "_presentation", lambda *_: {})


@pytest.fixture
def shards_made(monkeypatch):
    made, make_shard = [], shard_runner.make_shard
    monkeypatch.setattr(shard_runner, "make_shard", lambda *args: made.append(args[1]) or make_shard(*args))
    return made


def fall_where(monkeypatch, falls, methods=("estimate", "screen", "in_full")):
    """Replace the simulation with a rule on the rows."""
    for method in methods:
        monkeypatch.setattr(RowTest, method, lambda _, rows, on_step=None: np.where(falls(rows), "shifted", HELD))


def tilted(rows):
    return rows["object_quat_wxyz"][:, -1] > 0


def box_file(path, side=0.05):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box([side] * 3).apply_translation([side, 0, 0]).export(path)
    return path


def test_the_set_has_the_rows_asked_for(grasps):
    train, test, wide = (grasps.rows(split) for split in grasps.splits)
    assert np.concatenate([train["id"], test["id"], wide["id"]]).tolist() == list(range(350))
    assert (train["parent_id"] == -1).sum() == 60
    assert not set(train["seed_id"]) & set(test["seed_id"])
    assert train["joint_pos"].shape == train["ctrl"].shape == (300, 16)
    assert train["joint_pos"].dtype == train["contact_pos"].dtype == np.float32
    np.testing.assert_array_equal((train["contact_link"] >= 0).sum(axis=1), train["contact_count"])


def test_the_manifest_describes_the_folder(grasps):
    manifest, model = grasps.manifest, mujoco.MjModel.from_xml_path(str(grasps.folder / "scene.xml"))
    assert {path.name for path in grasps.folder.parent.iterdir()} == {"leap-cube", "README.md"}
    assert {*manifest["files"], "manifest.json"} == set(list_files(grasps.folder)) > {"README.md", "preview.png"}
    verify_files(grasps.folder, manifest)
    assert [model.joint(name).qposadr[0] for name in grasps.joint_names] == list(range(16))
    assert [model.actuator(name).id for name in grasps.actuator_names] == list(range(16))
    assert sum(manifest["kept"].values()) == sum(manifest["rows"].values()) == 350


def test_tested_rows_carry_their_own_result(grasps):
    rows, hold = grasps.rows(), grasps.manifest["hold"]
    tested = rows["held"] >= 0
    assert tested.sum() == hold["rows_tested"] >= 24
    assert rows["held"][tested].mean() == pytest.approx(grasps.manifest["share_held"], abs=1e-4)
    assert (grasps.rows("test")["held"] == -1).all()


def test_a_failure_is_stored_with_the_row_that_failed(tmp_path, no_pictures, monkeypatch):
    fall_where(monkeypatch, lambda rows: rows["id"] % 100 == 0, ["estimate"])
    made = build_grasps("cube", out=tmp_path, total=300, test=0)
    rows = made.rows()
    tested = rows["held"] >= 0
    np.testing.assert_array_equal(rows["held"][tested], rows["id"][tested] % 100 != 0)
    assert 0.95 < made.manifest["share_held"] < 1
    assert made.manifest["hold"]["failures"] == {"shifted": (rows["held"] == 0).sum()}


def test_by_default_a_set_that_would_mostly_fall_is_screened(tmp_path, no_pictures, monkeypatch):
    fall_where(monkeypatch, tilted)
    made = build_grasps("cube", out=tmp_path, total=200, test=40, test_wide=20)
    assert made.manifest["hold"]["every_row_simulated"] and made.manifest["hold"]["test_wide"]["every_row_simulated"]
    assert [(~tilted(made.rows(split))).sum() for split in made.splits] == [200, 40, 20]


def test_the_bar_is_raised_where_that_is_enough(grasps, tmp_path, no_pictures, monkeypatch):
    weakest = np.quantile(grasps.rows()["quality"], 0.05)
    fall_where(monkeypatch, lambda rows: rows["quality"] < weakest)
    made = build_grasps("cube", out=tmp_path, total=2000, test=0)
    assert made.manifest["hold"]["best_share"] < 1 and not made.manifest["hold"]["every_row_simulated"]
    assert made.rows()["quality"].min() >= weakest


def test_a_stopped_build_raises_the_bar_to_the_same_rows(grasps, tmp_path, no_pictures, monkeypatch):
    weakest = np.quantile(grasps.rows()["quality"], 0.05)
    fall_where(monkeypatch, lambda rows: rows["quality"] < weakest)
    made, make_shard = [], shard_runner.make_shard

    def stop_once(*args):
        made.append(args[1])
        return 1 / 0 if len(made) == 12 else make_shard(*args)

    options = {"total": 2000, "test": 0, "workers": 1}
    whole = build_grasps("cube", out=tmp_path / "whole", **options)
    monkeypatch.setattr(shard_runner, "make_shard", stop_once)
    with pytest.raises(ZeroDivisionError):
        build_grasps("cube", out=tmp_path, **options)
    stopped_at = len(made)
    assert made[-1].selection.best_share < 1
    resumed = build_grasps("cube", out=tmp_path, **options)
    assert all(shard.selection.best_share < 1 for shard in made[stopped_at:])
    assert resumed.table().equals(whole.table())
    assert resumed.manifest["hold"] == whole.manifest["hold"] and whole.manifest["hold"]["best_share"] < 1


def test_a_set_in_which_nothing_holds_is_refused(tmp_path, monkeypatch):
    fall_where(monkeypatch, lambda rows: np.ones(len(rows["ctrl"]), bool))
    with pytest.raises(InputError, match="fell_in_simulation"):
        build_grasps("cube", out=tmp_path, total=200, test=0)
    assert not (tmp_path / "leap-cube").exists()


def test_datasets_opens_a_moved_set(grasps, tmp_path):
    import datasets

    moved = shutil.copytree(grasps.folder, tmp_path / "moved é")
    opened = datasets.load_dataset(str(moved), cache_dir=str(tmp_path / "cache"))
    assert opened.num_rows == {"train": 300, "test": 40, "test_wide": 10}
    assert opened["test"][7]["ctrl"] == load_grasps(moved).rows("test", ["ctrl"])["ctrl"][7].tolist()


def test_rows_do_not_depend_on_the_workers_but_do_on_the_seed(grasps, tmp_path, no_pictures):
    again = build_grasps("cube", out=tmp_path, workers=1, **OPTIONS)
    assert all(again.table(split).equals(grasps.table(split)) for split in grasps.splits)
    other = build_grasps("cube", out=tmp_path, overwrite=True, seed=1, **QUICK)
    assert not np.isin(other.rows()["object_pos"], grasps.rows()["object_pos"]).all(axis=1).any()
    assert [path.name for path in other.folder.glob("*.parquet")] == ["train-00000-of-00001.parquet"]


def test_a_finished_set_is_not_built_again_and_not_replaced_unasked(grasps, shards_made):
    out = grasps.folder.parent
    assert build_grasps("cube", out=out, seeds=60, **OPTIONS).manifest == grasps.manifest
    with pytest.raises(InputError, match=r"made with --mass 0\.1\. Pass --overwrite"):
        build_grasps("cube", out=out, mass=0.2, **OPTIONS)
    assert shards_made == []


def test_a_changed_mesh_is_noticed_and_no_path_is_stored(tmp_path):
    mesh = box_file(tmp_path / "private folder/brick.stl", side=50)
    made = build_grasps(mesh, out=tmp_path, unit="mm", **QUICK)
    np.testing.assert_allclose(made.manifest["mesh_to_object"] @ np.array([75, 0, 0, 1]), [0.025, 0, 0, 1], atol=1e-6)
    assert "brick.stl" in made.manifest["command"] and "--unit mm" in made.manifest["command"]
    assert not any(tmp_path.name.encode() in (made.folder / name).read_bytes() for name in list_files(made.folder))
    with pytest.raises(InputError, match="another mesh"):
        build_grasps(box_file(mesh, side=51), out=tmp_path, unit="mm", **QUICK)


@pytest.mark.parametrize("hand", ["menagerie:shadow_hand/left_hand", "/private/claw.urdf"])
def test_the_stored_command_names_the_hand(hand):
    words = provenance("cube", BuildOptions(hand=hand), "", "")["command"].split()
    assert words[words.index("--hand") + 1] == hand.removeprefix("/private/")


def test_options_may_be_numpy_numbers():
    given = BuildOptions.from_keywords(total=np.int64(300), mass=np.float32(0.25), size=np.float32(0.125))
    plain = BuildOptions.from_keywords(total=300, mass=0.25, size=0.125)
    assert json.dumps(provenance("cube", given, "", "")) == json.dumps(provenance("cube", plain, "", ""))


def test_one_mesh_s_parts_are_not_lent_to_others(tmp_path):
    meshes = [box_file(tmp_path / "small.stl"), box_file(tmp_path / "large.stl", side=0.052)]
    with pytest.raises(InputError, match="--parts belongs to one mesh"):
        build_catalogue(meshes, parts=meshes[0], out=tmp_path, **QUICK)


def test_a_repair_of_the_mesh_is_a_warning(tmp_path, no_pictures):
    box = trimesh.creation.box([0.05] * 3)
    trimesh.Trimesh(box.vertices, box.faces[1:]).export(tmp_path / "open.stl")
    with pytest.warns(UserWarning, match="open: .*holes"):
        build_grasps(tmp_path / "open.stl", out=tmp_path, **QUICK)


@pytest.mark.parametrize("change", [None, "options", "software"])
def test_only_the_same_build_goes_on_from_finished_shards(tmp_path, monkeypatch, shards_made, no_pictures, change):
    options = QUICK | {"test": 20}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(build, "_presentation", lambda *_: 1 / 0)
        build_grasps("cube", out=tmp_path, **options)
    assert not (tmp_path / "leap-cube").exists()
    shards_made.clear()
    if change == "software":
        monkeypatch.setattr("graspgen.building.provenance.software_sha256", lambda: "next release")
    build_grasps("cube", out=tmp_path, progress=(note := LastNote()), seed=int(change == "options"), **options)
    assert len(shards_made) == (2 if change else 0)
    assert ("starting again" if change else "2 finished shards") in note.text


def test_verify_all_delivers_only_rows_that_hold(tmp_path, no_pictures):
    made = build_grasps("cube", out=tmp_path, total=24, test=0, verify="all", mass=0.2, friction=0.8)
    rows, model = made.rows(), made.model()
    assert (model.body("object").mass[0], model.geom_friction[-1, 0]) == (0.2, 0.8)
    assert made.manifest["hold"]["protocol"]["force_n"] == 2
    assert len(rows["held"]) == 24 and (rows["held"] == 1).all() and made.manifest["share_held"] == 1


def test_verify_all_replaces_rows_that_pass_screening_and_then_fall(tmp_path, no_pictures, monkeypatch):
    fall_where(monkeypatch, lambda rows: np.zeros(len(rows["ctrl"]), bool), ["screen"])
    fall_where(monkeypatch, tilted, ["in_full"])
    made = build_grasps("cube", out=tmp_path, total=100, test=20, verify="all")
    for split in made.splits:
        assert not tilted(made.rows(split)).any() and (made.rows(split)["held"] == 1).all()


def test_one_bad_mesh_does_not_stop_a_catalogue(tmp_path, no_pictures):
    box_file(tmp_path / "scans/b/textured.obj")
    box_file(tmp_path / "scans/a/textured.obj").write_text("")
    bad, good = build_catalogue([tmp_path / "scans"], out=tmp_path / "out", **QUICK)
    assert (bad.status, good.status) == ("failed", "built")
    assert "a/textured.obj" in json.dumps(bad.summary())
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"leap-b", "README.md"}


def test_objects_side_by_side_get_the_rows_that_they_get_alone(tmp_path, no_pictures, monkeypatch):
    alone = [build_grasps(name, out=tmp_path / "alone", workers=1, **QUICK) for name in ("cube", "cuboid")]
    both_begun, measure = threading.Barrier(2, timeout=30), build.measure
    monkeypatch.setattr(build, "measure", lambda *args: (both_begun.wait(), measure(*args))[1])
    together = build_catalogue(["cube", "cuboid"], out=tmp_path / "together", workers=2, **QUICK)
    assert [result.grasps.table() for result in together] == [grasps.table() for grasps in alone]


def test_ctrl_c_stops_every_object_in_the_middle_of_its_pilot(tmp_path, monkeypatch):
    both_planning, finished = threading.Barrier(2, timeout=30), []

    def long_pilot(*_):
        if both_planning.wait():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for _ in range(3000):
            time.sleep(0.01)
        finished.append(True)

    monkeypatch.setattr(build, "plan_search", long_pilot)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        build_catalogue(["cube", "cuboid", "duck", "knife"], out=tmp_path, workers=2, **QUICK)
    signal.signal(signal.SIGINT, handler)
    assert not finished and not list(tmp_path.iterdir())


def test_overwriting_a_catalogue_skips_the_sets_that_it_has_done(tmp_path, no_pictures):
    meshes = [box_file(tmp_path / f"{name}.stl") for name in ("done", "damaged", "older")]
    _, damaged, _ = build_catalogue(meshes, out=tmp_path / "out", **QUICK)
    damaged.grasps.files()[0].write_text("")
    build_grasps(meshes[2], out=tmp_path / "out", overwrite=True, **QUICK | {"total": 50})
    results = build_catalogue(meshes, out=tmp_path / "out", overwrite=True, **QUICK)
    assert [result.status for result in results] == ["up to date", "built", "built"]


def test_reading_names_what_is_wrong(grasps, tmp_path):
    with pytest.raises(InputError, match="train, test, test_wide"):
        grasps.rows("validation")
    with pytest.raises(InputError, match="joint_pos"):
        grasps.rows(columns=["qpos"])
    copy = load_grasps(shutil.copytree(grasps.folder, tmp_path / "copy"))
    path = copy.files()[0]
    content = bytearray(path.read_bytes())
    content[1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=path.name):
        copy.rows()
