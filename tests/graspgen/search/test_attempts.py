import os
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

from graspgen.prepare.plan import NO_NODES
from graspgen.search.attempt import judge_proposal, start_attempt
from graspgen.search.expansion import RAD_PER_M, RAD_PER_TURN_RAD, nearest_node, node_features, propose_child
from graspgen.search.records import GRASP, PALM_CHAIN, SCRATCH, Outcome
from graspgen.search.rng import draw_pose, draw_rotation, start_stream
from graspgen.search.vectors import ZERO
from tests.graspgen.search.states import planned, seeds


def test_rotations_are_uniform():
    scratch, quats = np.zeros(1, SCRATCH)[0], []
    with np.errstate(over="ignore"):
        for attempt in range(2000):
            start_stream(scratch, 7, attempt)
            quats.append(draw_rotation(scratch))
    rotations = Rotation.from_quat(quats, scalar_first=True)
    assert stats.kstest(rotations.magnitude(), lambda angle: (angle - np.sin(angle)) / np.pi).pvalue > 0.01
    assert stats.kstest(rotations.apply([0.6, 0, 0.8])[:, 1], stats.uniform(-1, 2).cdf).pvalue > 0.01


@given(seed=st.integers(0, 2**32 - 1), first=st.integers(0, 20), count=st.integers(1, 140))
def test_nearest_node_matches_brute_force(seed, first, count):
    rng, nodes, scratch = np.random.default_rng(seed), seeds("leap", "cube"), np.zeros(1, SCRATCH)[0]
    z, position, turn = rng.uniform(-1, 2, 16), rng.normal(size=3) * 0.05, Rotation.random(rng=rng)
    scratch.target[:19] = *z, *position * RAD_PER_M
    window = nodes[first : first + count]
    angles = (Rotation.from_quat(window["quat_wxyz"], scalar_first=True) * turn.inv()).magnitude()
    offsets = np.hstack([window["z"][:, :16] - z, (window["object_pos"][:, 0] - position) * RAD_PER_M])
    expected = first + np.argmin((offsets**2).sum(axis=1) + (RAD_PER_TURN_RAD * 4 * np.sin(angles / 4)) ** 2)
    quat = tuple(turn.as_quat(scalar_first=True))
    assert nearest_node(scratch, node_features(nodes, 16), first, count, quat) == expected


@pytest.mark.parametrize("hand", ["leap", "shadow"])
@pytest.mark.parametrize("children", [False, True])
def test_an_attempt_does_not_depend_on_those_before_it(hand, children):
    plan, nodes = planned(hand, "cube"), seeds(hand, "cube") if children else NO_NODES
    search = plan.search("cpu")
    together, outcomes = search.run(plan.samplers[0].inner_region, nodes, 3, 0, 300)
    alone = [search.run(plan.samplers[0].inner_region, nodes, 3, attempt, 1) for attempt in range(300)]
    assert len(together) > 20
    assert np.array_equal(outcomes, np.concatenate([outcome for _, outcome in alone]))
    for field in ("z", "ctrl", "object_pos", "quality", "parent"):
        assert np.array_equal(together[field], np.concatenate([found[field] for found, _ in alone]))


@pytest.mark.parametrize("hand", ["leap", "shadow"])
def test_few_steps_that_end_early_would_have_passed_every_test(hand):
    plan, nodes = planned(hand, "cube"), seeds(hand, "cube")
    world, region, verdicts = plan.world[0], plan.samplers[0].inner_region[0], Counter()
    scratch, child, features = np.zeros(1, SCRATCH)[0], np.zeros(1, GRASP)[0], node_features(nodes, world.coordinates)
    with np.errstate(over="ignore"):
        for attempt in range(100):
            start_attempt(region, scratch, 3, attempt, child)
            early = propose_child(world, region, scratch, nodes, features, *draw_pose(scratch, region, ZERO), child)
            verdicts[early == Outcome.ACCEPTED, judge_proposal(world, region, scratch, child) == Outcome.ACCEPTED] += 1
    assert verdicts[False, False] >= 30 and verdicts[False, True] <= 0.15 * verdicts[True, True]


def test_a_step_with_the_palm_touching_reads_nothing_that_an_earlier_attempt_left():
    plan, nodes = planned("leap", "cube"), seeds("leap", "cube")[:1].copy()
    world, region, outcomes = plan.world[0], plan.samplers[0].inner_region[0], []
    nodes["contact_shape"][:, 0] = np.flatnonzero(world.shape_chain == PALM_CHAIN)[0]
    pose = tuple(nodes[0]["quat_wxyz"].tolist()), tuple(nodes[0]["object_pos"][0].tolist())
    for left_over in (0, 1e3):
        scratch, child = np.zeros(1, SCRATCH)[0], np.zeros(1, GRASP)[0]
        scratch.jacobian = left_over
        with np.errstate(over="ignore"):
            propose_child(world, region, scratch, nodes, node_features(nodes, 16), *pose, child)
        outcomes.append(scratch.contact_force.tolist())
    assert outcomes[0] == outcomes[1]


SIMULATE = """
import pickle, sys
from graspgen.search.cuda import CudaSearch
world, region, batches = pickle.load(sys.stdin.buffer)
search = CudaSearch(world)
pickle.dump([search.run(region, nodes, 3, 0, 12) for nodes in batches], sys.stdout.buffer)
"""


def test_the_cuda_kernel_under_the_simulator_agrees_with_the_cpu():
    plan, batches = planned("leap", "cube"), [NO_NODES]
    batches += [seeds("leap", "cube")[:count] for count in (20, 60, 50)]  # Buffers grow, and are used again.
    simulated = subprocess.run(
        [sys.executable, "-c", SIMULATE],
        input=pickle.dumps((plan.world, plan.samplers[0].inner_region, batches)),
        stdout=subprocess.PIPE,
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONWARNINGS": "ignore"},
        check=True,
    )
    for nodes, (found, outcomes) in zip(batches, pickle.loads(simulated.stdout), strict=True):
        expected, expected_outcomes = plan.search("cpu").run(plan.samplers[0].inner_region, nodes, 3, 0, 12)
        assert len(expected)
        assert np.array_equal(outcomes, expected_outcomes)
        np.testing.assert_allclose(found["z"][:, :16], expected["z"][:, :16], atol=2e-3)
        np.testing.assert_allclose(found["ctrl"][:, :16], expected["ctrl"][:, :16], atol=0.01)


def test_the_search_needs_only_numpy_and_numba():
    code = "import sys, graspgen.search.cpu, graspgen.search.lookup; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"mujoco", "trimesh", "pyarrow"} & set(loaded)
