import dataclasses
from collections import Counter
from functools import cache

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from graspgen import HoldTest, InputError, NoGraspError, load_hand, scene_qpos
from graspgen.building.shards import SCREENED, SeededPlan, Shard, make_shard
from graspgen.prepare.filters import apply_filters
from graspgen.prepare.pilot import plan_search
from graspgen.prepare.plan import require_device
from graspgen.prepare.unpacking import RECORD
from graspgen.verify.contact_filter import ContactFilter, Verdict
from graspgen.verify.rejections import REASONS
from graspgen.verify.row_test import HELD, RowTest
from tests.graspgen.search.states import planned, seeds

SCENES = [("leap", "cube"), ("leap", "duck"), ("shadow", "cube")]


@cache
def made(hand, solid, split="train"):
    return make_shard(planned(hand, solid), Shard(split, 0, seeds=100, rows=500, first_id=1000))


@pytest.mark.parametrize(("hand", "solid"), SCENES)
def test_every_row_is_valid_by_plain_mujoco(hand, solid):
    columns, model = made(hand, solid).columns, mujoco.MjModel.from_xml_string(planned(hand, solid).scene.xml)
    data, target = mujoco.MjData(model), model.body("object").id
    for qpos, links in zip(scene_qpos(columns), columns["contact_link"], strict=True):
        data.qpos = qpos
        mujoco.mj_fwdPosition(model, data)
        bodies = model.geom_bodyid[data.contact.geom]
        on_object = (bodies == target).any(axis=1)
        assert -data.contact.dist[on_object].min() < 0.002
        assert -data.contact.dist[~on_object].min(initial=0) < 0.001
        assert (links >= 0).sum() >= 3
        assert set(links[links >= 0]) <= set(bodies[on_object].ravel())
    for values, (low, high) in (("joint_pos", model.jnt_range[:-1].T), ("ctrl", model.actuator_ctrlrange.T)):
        assert ((low <= columns[values]) & (columns[values] <= high)).all()
    assert np.linalg.norm(columns["contact_force"], axis=2).max() < 12
    assert np.linalg.norm(columns["contact_force"].sum(axis=1), axis=1).max() < 0.1


@pytest.mark.parametrize(("hand", "solid"), SCENES)
def test_rows_hold_with_their_ctrl_and_not_without(hand, solid):
    scene, columns = planned(hand, solid).scene, made(hand, solid).columns
    qpos, test = scene_qpos(columns)[::12], HoldTest(scene.model)
    assert test.screen(qpos, columns["ctrl"][::12]).mean() > 0.8
    assert test.screen(qpos[:12], qpos[:12, :-7] @ scene.hand.servos.moment.T).mean() < 0.3


def test_shadow_rows_keep_both_tendon_rules():
    names, joint_pos = load_hand("shadow").joint_names, made("shadow", "cube").columns["joint_pos"]
    for finger in ("FF", "MF", "RF", "LF"):
        middle, distal = (joint_pos[:, names.index(f"rh_{finger}J{joint}")] for joint in (2, 1))
        assert (distal <= middle + 0.035).all()
        assert (middle - distal <= 1.2).all()


def test_children_descend_from_earlier_rows_that_are_near_but_not_the_same():
    columns = made("leap", "duck").columns
    ids, parents, roots = (columns[name] - 1000 for name in ("id", "parent_id", "seed_id"))
    assert np.array_equal(ids, np.arange(500))
    assert (columns["parent_id"][:100] == -1).all()
    assert np.array_equal(roots[:100], ids[:100])
    parents = parents[100:]
    assert ((parents >= 0) & (parents < ids[100:])).all()
    assert (parents >= 100).any()
    assert np.array_equal(roots[100:], roots[parents])
    turns = Rotation.from_quat(columns["object_quat_wxyz"], scalar_first=True)
    angles = (turns[100:] * turns[parents].inv()).magnitude()
    assert np.quantile(angles, 0.02) > 0.05
    assert np.median(angles) < 0.6


def test_a_shard_depends_on_its_description_alone():
    again = plan_search(planned("leap", "cube").scene, seed=0, threads=3)
    same = make_shard(again, Shard("train", 0, 100, 500, 1000))
    assert same.rejections == made("leap", "cube").rejections
    for name, column in made("leap", "cube").columns.items():
        assert np.array_equal(same.columns[name], column)
    others = made("leap", "cube", "test"), make_shard(again, Shard("train", 1, 100, 500, 1000))
    for other in others:
        assert not np.isin(other.columns["object_quat_wxyz"][:, 0], same.columns["object_quat_wxyz"][:, 0]).any()


def test_wide_rows_lie_outside_the_training_box():
    low, high = planned("leap", "cube").workspace_m
    for split, inside in (("train", True), ("test_wide", False)):
        positions = made("leap", "cube", split).columns["object_pos"]
        assert (((low <= positions) & (positions <= high)).all(axis=1) == inside).all()


def test_wide_rows_are_refused_where_the_profile_leaves_no_room_for_them():
    scene = planned("leap", "cube").scene
    hand = dataclasses.replace(scene.hand, workspace_m=np.array([[-0.3] * 3, [0.3] * 3]))
    with pytest.raises(InputError, match="--test-wide needs grasps outside the profile's workspace_m"):
        make_shard(plan_search(dataclasses.replace(scene, hand=hand), seed=0), Shard("test_wide", 0, 1, 1, 0))


def test_only_kept_rows_are_delivered_and_the_rest_are_counted(monkeypatch):
    offered, reported = [], []

    def screen(self, rows, on_step):
        offered.extend(rows["object_quat_wxyz"][:, 0] > 0)
        return np.where(rows["object_quat_wxyz"][:, 0] > 0, HELD, "shifted")

    monkeypatch.setattr(RowTest, "screen", screen)
    rows = make_shard(planned("leap", "cube"), Shard("train", 0, 40, 100, 0, SCREENED), on_rows=reported.append)
    assert (rows.columns["object_quat_wxyz"][:, 0] > 0).all()
    assert sum(offered) == sum(reported) == 100
    assert sum(stage["fell_in_simulation"] for stage in rows.rejections.values()) == len(offered) - 100
    assert list(rows.rejections["seeds"]) == [reason for reason in REASONS if reason in rows.rejections["seeds"]]


def test_a_shard_gives_up_when_nothing_holds(monkeypatch):
    monkeypatch.setattr(RowTest, "screen", lambda self, rows, on_step: np.full(len(rows["ctrl"]), "shifted"))
    with pytest.raises(NoGraspError, match="fell_in_simulation"):
        make_shard(planned("leap", "cube"), Shard("train", 0, 40, 100, 0, SCREENED))


def test_the_filter_names_what_is_wrong():
    scene, grasps = planned("leap", "cube").scene, seeds("leap", "cube")[:100]
    qpos = np.hstack([grasps["z"][:, :16], grasps["object_pos"][:, 0], grasps["quat_wxyz"]]).astype(float)
    touching = np.where(np.arange(5) < grasps["contacts"][:, None], grasps["contact_shape"][:, :5], -1)

    def commonest(qpos, scene=scene):
        verdicts = ContactFilter(scene).verdicts(qpos, touching, grasps["contact_point"], grasps["contact_normal"])
        assert np.bincount(verdicts).max() > 80
        return np.bincount(verdicts).argmax()

    def moved(offsets_m):
        return qpos + np.pad(offsets_m, ((0, 0), (16, 4)))

    def with_mesh(scale):
        solid = dataclasses.replace(scene.solid, vertices_m=scale * scene.solid.vertices_m, gap_max_m=0.004)
        return dataclasses.replace(scene, solid=solid)

    crossed = moved(np.ones((100, 3)))
    crossed[:, :8] = 0, 0.8, 0, 0, 0, -0.8, 0, 0
    assert commonest(qpos) == commonest(qpos, with_mesh(0.97)) == Verdict.PASSED
    assert commonest(moved(-0.002 * grasps["contact_normal"][:, 0])) == Verdict.OBJECT_PENETRATION
    assert commonest(moved(np.ones((100, 3)))) == Verdict.CONTACT_NOT_IN_MUJOCO
    assert commonest(crossed) == Verdict.SELF_PENETRATION
    assert commonest(qpos, with_mesh(0.9)) == Verdict.CONTACT_OFF_THE_MESH


def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr("numba.cuda.is_available", lambda: False)
    with pytest.raises(InputError, match="--device cuda"):
        require_device("cuda")


def test_given_seeds_grow_trees_and_pass_on_their_columns():
    plan = planned("leap", "cube")
    found = apply_filters(
        plan.filters(plan.samplers[0].inner_region, None), plan.rows(seeds("leap", "cube")), Counter()
    )
    given = {RECORD: found[RECORD][:15], "label": np.arange(15)}
    shard = Shard("train", 0, seeds=10, rows=40, first_id=7, first_seed=5)
    rows = make_shard(SeededPlan(**vars(plan), seeds={"train": given}), shard).columns
    assert np.array_equal(rows["ctrl"][:10], found["ctrl"][5:15]) and len(np.unique(rows["ctrl"], axis=0)) == 40
    assert (rows["parent_id"] >= 0).tolist() == [False] * 10 + [True] * 30
    assert rows["label"][:10].tolist() == list(range(5, 15))
    assert np.array_equal(rows["label"][10:], rows["label"][rows["parent_id"][10:] - 7])
