from concurrent.futures import Future
from functools import cache

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from graspgen import ActionLimits, InputError, RegraspPlanner, scene_qpos
from graspgen.building.shards import Shard, make_shard
from graspgen.hands import load_hand
from graspgen.motion.gaits.grip import grip
from graspgen.motion.gaits.landings import rate_triple
from graspgen.motion.gaits.records import POSITION, QUAT, SPUN, STATE_SIZE, WORK
from graspgen.motion.gaits.states import load_state, touch_all, turn_between
from graspgen.prepare.stored_scene import read_scene
from graspgen.regrasping.tracker import COARSE, Status, plan_now
from graspgen.regrasping.wrist import Wrist
from graspgen.search.records import SCRATCH
from graspgen.verify.hold import displacement
from tests.graspgen.search.states import planned

GRAVITY = np.array([0, 0, -9.81])


@cache
def cube():
    """The planner of the stored scene, and some of its grasps."""
    plan = planned("leap", "cube")
    model, hand = plan.scene.model, plan.scene.hand
    tips = [model.body(finger.tip_bodies[0]).name for finger in hand.fingers]
    scene = read_scene(
        mujoco.MjSpec.from_string(plan.scene.xml), "leap", model.body(hand.palm).name, tips, "cube", None
    )
    return RegraspPlanner(scene), make_shard(plan, Shard("train", 0, 40, 40, 0)).columns


def simulate(start, pos, quat_wxyz, seconds, planner=None, **options):
    """Plain MuJoCo under the tracker: its last status, the object's last pose, and all targets."""
    planner, rows = planner or cube()[0], cube()[1]
    model, data = planner.scene.model, mujoco.MjData(planner.scene.model)
    data.qpos, tracker, targets = scene_qpos(rows)[start], planner.tracker(rows["ctrl"][start], **options), []
    tracker.set_goal(pos, quat_wxyz, tolerance=COARSE)
    while data.time < seconds and tracker.status not in (Status.ARRIVED, Status.LOST):
        data.ctrl = tracker.step(data.qpos[:-7], data.qpos[-7:-4], data.qpos[-4:], model.opt.gravity)
        mujoco.mj_step(model, data, round(500 / planner.limits.control_hz))
        targets.append(data.ctrl.copy())
    return tracker.status, data.qpos[-7:], np.array([rows["ctrl"][start], *targets])


def test_far_goals_are_reached_within_the_action_limits():
    rows, turns = cube()[1], []
    for start, goal in zip(range(8), range(20, 28), strict=True):
        status, pose, targets = simulate(start, rows["object_pos"][goal], rows["object_quat_wxyz"][goal], 15)
        assert np.abs(np.diff(targets, axis=0)).max() < 0.09 + 1e-9
        if status == Status.ARRIVED:
            first, last, wanted = Rotation.from_quat(
                [rows["object_quat_wxyz"][start], pose[3:], rows["object_quat_wxyz"][goal]], scalar_first=True
            )
            assert (
                np.linalg.norm(pose[:3] - rows["object_pos"][goal]) < 0.02 and (last * wanted.inv()).magnitude() < 0.4
            )
            turns.append((first * wanted.inv()).magnitude())
    assert len(turns) >= 4 and max(turns) > 1.5


def test_a_goal_out_of_reach_is_reported_and_the_object_kept():
    status, pose, _ = simulate(0, (1, 0, 0), (1, 0, 0, 0), 1)
    assert status == Status.UNREACHABLE
    assert np.linalg.norm(pose[:3] - cube()[1]["object_pos"][0]) < 0.005


@pytest.mark.parametrize("side", range(6))
def test_so_is_a_goal_just_beyond_the_workspace(side):
    planner, rows = cube()
    pos, outward = rows["object_pos"].mean(axis=0), np.r_[np.eye(3), -np.eye(3)][side]
    while planner.beyond_reach_m(pos) < 0.015:
        pos = pos + 0.002 * outward
    status, pose, _ = simulate(side, pos, rows["object_quat_wxyz"][side], 15)
    assert status in (Status.UNREACHABLE, Status.ARRIVED) and planner.beyond_reach_m(pose[:3]) < 0.02


def test_a_faster_loop_reaches_goals_within_its_smaller_steps():
    (planner, rows), arrivals = cube(), 0
    fast = RegraspPlanner(planner.scene, ActionLimits(100, 0.018))
    for start, goal in zip(range(4), range(20, 24), strict=True):
        status, _, targets = simulate(start, rows["object_pos"][goal], rows["object_quat_wxyz"][goal], 15, fast)
        assert np.abs(np.diff(targets, axis=0)).max() < 0.018 + 1e-9
        arrivals += status == Status.ARRIVED
    assert arrivals >= 2


@pytest.mark.parametrize("name", ["control_hz", "step_rad", "lead_rad"])
@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_impossible_limits_are_refused(name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        ActionLimits(**{name: value})


def test_a_repeated_goal_keeps_its_search_and_a_new_one_cancels_it():
    (planner, rows), jobs = cube(), []
    tracker = planner.tracker(rows["ctrl"][0], submit=lambda _: jobs.append(Future()) or jobs[-1])
    for goal in [1] * 10 + [2] * 10:
        tracker.set_goal(rows["object_pos"][goal], rows["object_quat_wxyz"][goal])
        tracker.step(rows["joint_pos"][0], rows["object_pos"][0], rows["object_quat_wxyz"][0], GRAVITY)
    assert [job.cancelled() for job in jobs] == [True, False]


@pytest.mark.parametrize("has_goal", [False, True])
def test_a_lost_object_is_noticed_with_no_plan_to_follow(has_goal):
    planner, rows = cube()
    tracker = planner.tracker(rows["ctrl"][0], submit=lambda _: Future())
    if has_goal:
        tracker.set_goal(rows["object_pos"][1], rows["object_quat_wxyz"][1])
    for fallen_m, status in ((0, Status.PLANNING if has_goal else Status.ARRIVED), (1, Status.LOST)):
        for _ in range(5):
            tracker.step(rows["joint_pos"][0], rows["object_pos"][0] - fallen_m, rows["object_quat_wxyz"][0], GRAVITY)
        assert tracker.status == status


def test_the_object_is_held_still_while_a_plan_is_awaited():
    rows = cube()[1]
    status, pose, _ = simulate(0, rows["object_pos"][1], rows["object_quat_wxyz"][1], 2, submit=lambda _: Future())
    assert status == Status.PLANNING and np.linalg.norm(pose[:3] - rows["object_pos"][0]) < 0.005


def test_the_object_is_held_while_a_refit_is_awaited():
    rows, jobs, poses = cube()[1], [], []

    def only_the_first(job):
        jobs.append(job)
        return plan_now(job) if len(jobs) == 1 else Future()

    for seconds in (3, 5):
        jobs.clear()
        status, pose, _ = simulate(
            1, rows["object_pos"][21], rows["object_quat_wxyz"][21], seconds, submit=only_the_first
        )
        assert status == Status.MOVING and len(jobs) == 2
        poses.append(pose)
    shift_m, turn_rad = displacement(*poses)
    assert shift_m < 0.005 and turn_rad < 0.05


def test_goals_of_test_wide_are_not_refused():
    wide = make_shard(planned("leap", "cube"), Shard("test_wide", 0, 100, 100, 0)).columns
    assert not any(map(cube()[0].beyond_reach_m, wide["object_pos"]))


def test_a_bent_wrist_is_undone_as_mujoco_moves_the_palm():
    hand = load_hand("shadow")
    data, wrist, palms = mujoco.MjData(hand.model), Wrist(hand), []
    for data.qpos[:2] in ((0, 0), (-0.4, 0.3)):
        mujoco.mj_kinematics(hand.model, data)
        palms.append((np.append(data.xquat[hand.palm], data.xipos[hand.palm]), data.xmat[hand.palm, :9:3].copy()))
    (at_rest, rest_x), (bent, x) = palms
    wrist.to_rest(data.qpos, bent[None], x)
    assert (*bent, *x) == pytest.approx((*at_rest, *rest_x), abs=1e-9)
    assert np.flatnonzero(wrist.actuators).tolist() == [0, 1]


@pytest.mark.parametrize("pos", [[np.nan, 0, 0], {"x": 0, "y": 0, "z": 0}, "0 0 0"])
def test_readings_that_are_not_finite_numbers_are_refused(pos):
    planner, rows = cube()
    with pytest.raises(InputError, match="object_pos must be 3 finite numbers"):
        planner.tracker(rows["ctrl"][0]).step(rows["joint_pos"][0], pos, (1, 0, 0, 0), GRAVITY)


def test_the_grip_carries_the_object_and_the_fingers_as_mujoco_weighs_them():
    planner, rows = cube()
    model, data, row = planner.scene.model, mujoco.MjData(planner.scene.model), int(np.argmin(rows["contact_count"]))
    world, gait, scratch, work = planner.world[0], planner.gait[0], np.zeros(1, SCRATCH)[0], np.zeros(1, WORK)[0]
    state, data.qpos = np.zeros(STATE_SIZE), scene_qpos(rows)[row]
    state[:16], state[QUAT:POSITION], state[POSITION:SPUN] = data.qpos[:16], data.qpos[-4:], data.qpos[-7:-4]
    links = rows["contact_link"][row, : rows["contact_count"][row]]
    load_state(world, scratch, work, state)
    assert (
        touch_all(world, scratch, sum(1 << int(chain) for chain in world.shape_chain[model.body_geomadr[links]]))
        < 0.001
    )
    assert grip(world, gait, scratch, work, tuple(GRAVITY), True, 1.0)

    mujoco.mj_forward(model, data)
    applied = np.zeros(model.nv)
    for link, point, force in zip(links, scratch.contact_point, scratch.contact_force, strict=False):
        mujoco.mj_applyFT(model, data, force, np.zeros(3), point, model.body("object").id, applied)
        mujoco.mj_applyFT(model, data, -force, np.zeros(3), point, link, applied)
    applied[:16] += work.offset[:16] * planner.scene.hand.servos.kp
    np.testing.assert_allclose(applied, data.qfrc_bias, atol=0.02)


def test_turns_agree_with_scipy():
    for start, end in Rotation.random(40, np.random.default_rng(0)).as_quat(scalar_first=True).reshape(-1, 2, 4):
        first, second = Rotation.from_quat([start, end], scalar_first=True)
        assert turn_between(tuple(start), tuple(end)) == pytest.approx((second * first.inv()).as_rotvec())


@pytest.mark.parametrize("lean_rad", [0.0, 0.2, 0.4])
def test_a_tripod_s_rating_is_the_lean_of_its_normals(lean_rad):
    around = np.array([[np.cos(angle), np.sin(angle), 0] for angle in np.radians([0, 120, 240])])
    normals = -np.cos(lean_rad) * around + np.sin(lean_rad) * np.array([0, 0, 1])
    tilt, centre = rate_triple(tuple(map(tuple, 0.03 * around)), tuple(map(tuple, normals)))
    assert (tilt, *centre) == pytest.approx((np.tan(lean_rad), 0, 0, 0), abs=1e-6)
