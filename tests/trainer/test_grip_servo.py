"""The pads, the force balance and the grip servo, against MuJoCo and a plain quadratic program."""

import mujoco
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag

from trainer.sim import rotations
from trainer.sim.hand import balance
from trainer.sim.hand.balance import Balance
from trainer.sim.hand.grasps import split_rows
from trainer.sim.hand.grip_servo import SLACK_M, TOUCHES_M, Outputs
from trainer.sim.hand.pads import PadContacts
from trainer.sim.rng import Rng
from trainer.tasks.pose_reach.world import World

COUNT = 40


@pytest.fixture
def world_of(changed):
    def world_of(run, grasps, friction=1.0):
        world = World(changed(run, "grip_servo.enabled=true", quiet=True), COUNT, 1, Rng(0))
        rows, down = split_rows(grasps, "test")[:COUNT], Rng(1).unit_vectors(COUNT, 3)
        world.reset_to(torch.arange(COUNT), rows, down, (friction, friction))
        world.sense()
        return world

    return world_of


def hold_outputs(world, steps, **given):
    nothing = Outputs(*torch.zeros(COUNT, world.controller.outputs).split(world.controller.servo.output_sizes, dim=1))
    action = torch.cat([each + given.get(name, 0) for name, each in nothing._asdict().items()], dim=1)
    for _ in range(steps):
        world.act(action)
        world.sense()


def state_of(world, index):
    data = mujoco.MjData(world.scene.model)
    data.qpos[:] = world.simulation.qpos[index]
    mujoco.mj_forward(world.scene.model, data)
    return data


@given(st.integers(0, 2**31))
def test_forces_are_the_least_change_that_balances(seed):
    rng = np.random.default_rng(seed)
    outward = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) + rng.normal(0, 0.3, (4, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    lever_m, load_n = 0.03 * outward + rng.normal(0, 0.004, (4, 3)), rng.normal(0, 1, 3)
    shares = rng.uniform(0.5, 1.5, 4) * (np.arange(4) != rng.integers(5))

    def tensor(values):
        return torch.tensor(values).float()[..., None]

    ours = Balance(PadContacts(None, tensor(lever_m), tensor(-outward), None, None))
    squeezing, carrying = (each.flatten().numpy() for each in ours.forces(tensor(shares[:, None]), tensor(load_n)))

    grasp_map = np.hstack([np.vstack([np.eye(3), np.cross(np.eye(3), arm / 0.03)]) for arm in lever_m])
    along = [np.outer(normal, normal) for normal in outward]
    giving = block_diag(*(s * (nn + balance.SIDEWAYS * (np.eye(3) - nn)) for s, nn in zip(shares, along, strict=True)))
    least = giving @ grasp_map.T @ np.linalg.inv(grasp_map @ giving @ grasp_map.T)
    asked = (-shares[:, None] * outward).ravel()
    np.testing.assert_allclose(squeezing, asked - least @ grasp_map @ asked, atol=0.03)
    np.testing.assert_allclose(carrying, least @ np.r_[load_n, 0, 0, 0], atol=0.06 * np.linalg.norm(load_n))
    normal = ours.normal_forces(torch.tensor(shares).float()[None]).flatten()
    np.testing.assert_allclose(normal, -(squeezing.reshape(4, 3) * outward).sum(1), atol=1e-4)


@pytest.mark.parametrize("which", ["cube", "bulb"])
def test_pads_and_finger_weights_match_mujoco(which, request, world_of):
    world = world_of(request.getfixturevalue(f"{which}_run"), request.getfixturevalue(f"{which}_set"))
    model, fingers, contacts = world.scene.model, world.controller.fingers, world.controller.touch(world.readings)
    parts = np.flatnonzero(~world.scene.is_hand_geom & (model.geom_contype != 0))
    torques = fingers.weight_torque(contacts.poses, torch.tensor(model.opt.gravity).float()[:, None]).flatten(0, 1)
    own, gaps_m = (fingers.is_hinge + fingers.is_slide).flatten().bool(), []
    for index in range(COUNT):
        data = state_of(world, index)
        bias = (data.qfrc_bias - data.qfrc_gravcomp)[fingers.joints]
        np.testing.assert_allclose(torques[own, index], bias[own], atol=1e-5)
        distances_m = [
            [mujoco.mj_geomDistance(model, data, tip, part, 1, None) for part in parts] for tip in world.scene.tip_geoms
        ]
        gaps_m.append(np.min(distances_m, axis=1))
    near = np.array(gaps_m) < 0.01
    errors_m = np.abs(contacts.gap_m[:, 0].T.numpy() - gaps_m)[near]
    assert np.median(errors_m) < SLACK_M and errors_m.max() < TOUCHES_M


def test_no_output_squeezes_as_hard_as_set_and_keeps_the_object_still(cube_run, cube_set, world_of):
    world = world_of(cube_run, cube_set, friction=0.6)
    start_m = world.object_pos.clone()
    hold_outputs(world, 20)
    squeeze_n = world.contacts().tip_force_n.norm(dim=2).sum(1)
    assert (world.object_pos - start_m).norm(dim=1).quantile(0.9) < 0.01
    assert squeeze_n.median() == pytest.approx(15 * 0.1 * 9.81, rel=0.25)


def test_the_offsets_tell_the_forces_that_mujoco_finds(cube_run, cube_set, world_of):
    world = world_of(cube_run, cube_set)
    hold_outputs(world, 20)
    controller, readings = world.controller, world.readings
    lead = world.targets - readings.joint_pos
    ours_n = controller.servo.forces_n(controller.touch(readings), lead, readings.gravity_dir).permute(2, 0, 1)
    assert (ours_n - world.contacts().tip_force_n).norm(dim=2).median() < 0.5


def test_low_friction_shows_in_the_history_of_slip(cube_run, cube_set, world_of):
    speeds = []
    for friction in (0.3, 1.2):
        world = world_of(cube_run, cube_set, friction)
        for sign in (1, -1, 1):
            hold_outputs(world, 6, turn=0.5 * sign * Rng(2).unit_vectors(COUNT, 3))
        world.set_goal_grasps(world.grasps())
        speeds.append(world.controller.observe_without_goal(world.robot_state())[:, -4].median())
    assert speeds[0] > 1.2 * speeds[1]


def test_the_object_turns_as_the_outputs_ask(cube_run, cube_set, world_of):
    world, axes = world_of(cube_run, cube_set), Rng(2).unit_vectors(COUNT, 3)
    hold_outputs(world, 5)
    start_wxyz = world.object_quat_wxyz.clone()
    hold_outputs(world, 8, turn=0.3 * axes)
    turn_rad = rotations.turn_between(start_wxyz, world.object_quat_wxyz)
    assert 0.6 < (turn_rad * axes).sum(1).median() / (8 * 0.3 * 0.15) < 1
    assert torch.cosine_similarity(turn_rad, axes).median() > 0.95


def test_a_finger_that_the_others_can_spare_lifts_and_lands_again(cube_run, cube_set, world_of):
    world = world_of(cube_run, cube_set)
    hold_outputs(world, 10)
    spared = Balance(world.controller.touch(world.readings)).normal_forces(1 - torch.eye(4)).sum(1).argmax(dim=0)
    lifted, start_m = torch.nn.functional.one_hot(spared, 4).bool(), world.object_pos.clone()
    touched = lifted & world.contacts().tip_touches  # In a grasp of three, the spare finger may be far away.
    hold_outputs(world, 10, press=-1.0 * lifted)
    assert touched.sum() > 25 and world.contacts().tip_touches[touched].float().mean() < 0.1
    hold_outputs(world, 10)
    assert world.contacts().tip_touches[touched].float().mean() > 0.8
    assert (world.object_pos - start_m).norm(dim=1).quantile(0.8) < 0.01


@pytest.mark.parametrize("which", ["cube", "bulb"])
def test_wild_outputs_keep_the_action_limits_even_once_the_object_has_fallen(which, request, world_of):
    world, rng = world_of(request.getfixturevalue(f"{which}_run"), request.getfixturevalue(f"{which}_set")), Rng(3)
    world.set_goal_grasps(split_rows(request.getfixturevalue(f"{which}_set"), "train")[:COUNT])
    integrator = world.controller.integrator
    for _ in range(30):
        before, measured = world.targets, integrator.measured(world.readings.joint_pos)
        assert not world.act(rng.normal(3.0, COUNT, world.controller.outputs)).any()
        is_bounded = (world.targets - measured).abs() > 0.3 - 1e-5
        assert ((world.targets - before).abs() <= 0.09 + 1e-5)[~is_bounded].all()
        assert (world.targets - measured).abs().max() <= 0.3 + 1e-5
        assert world.observe()["policy"].isfinite().all()
    assert world.dropped(0.3).any()
