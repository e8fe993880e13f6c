from functools import cache

import mujoco
import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from graspgen.hands import load_hand
from graspgen.prepare.packing import pack_world
from graspgen.scene import build_scene
from graspgen.search.collisions import ALL_CHAINS, hits_itself, hits_object, update_shape_centres
from graspgen.search.contact_ik import HOVER_M, step_to_planes
from graspgen.search.convex import separation
from graspgen.search.field import edge_closeness, field_distance, is_within
from graspgen.search.kinematics import enforce_limits, object_pose, point_jacobian, shape_pose
from graspgen.search.lookup import fill_field
from meshes import load_solid
from tests.graspgen.search.states import grasping, mujoco_jacobian, planned, posed, seeds

SEEDS = st.integers(0, 2**32 - 1)

# Every kind of shape, a slide, two joints in one body, an offset axis, a `ref`, and a mimic across fingers.
ODD_HAND = """
<mujoco><compiler angle="radian"/>
  <default><joint range="-0.3 1.4" axis="0 1 0"/></default>
  <asset>
    <mesh name="wedge" vertex="-.01 -.01 0  .01 -.01 0  .01 .01 0  -.01 .01 0  0 -.005 .04  .002 .005 .04"/></asset>
  <worldbody><body name="palm"><geom type="cylinder" size=".05 .01"/>
    <body pos="-.04 0 .03"><joint name="a0" ref="0.2" pos="0 0 -.005"/>
      <geom type="capsule" size=".008 .015" pos="0 0 .02"/>
      <body pos="0 0 .05"><joint name="a1"/><geom type="ellipsoid" size=".007 .01 .018" pos="0 0 .02"/></body></body>
    <body pos=".03 .03 .03" euler="0 0 3.6"><joint name="b0"/><joint name="b1" axis="1 0 .2" range="-.3 .3"/>
      <geom type="box" size=".008 .007 .02" pos="0 0 .02"/>
      <body pos="0 0 .05"><joint name="b2"/><geom type="mesh" mesh="wedge"/></body></body>
    <body pos=".03 -.03 .03" euler="0 0 2.6"><joint name="c0"/><geom type="cylinder" size=".008 .02" pos="0 0 .02"/>
      <body pos="0 0 .05"><joint name="c1" type="slide" axis="1 0 1" range="0 .03"/><geom size=".009"/></body></body>
  </body></worldbody>
  <equality><joint joint1="c0" joint2="b0" polycoef="0.1 0.8"/></equality>
</mujoco>"""


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    path = tmp_path_factory.mktemp("hand") / "odd.xml"
    path.write_text(ODD_HAND)

    @cache
    def pack(name):
        scene = build_scene(load_hand(path if name == "odd" else name), load_solid("duck"))
        return scene, pack_world(scene)[0]

    return pack


def random_pose(scene, world, seed):
    """With the object somewhere among the links."""
    rng = np.random.default_rng(seed)
    z = scene.hand.coordinates.sample(rng, 1)[0]
    links = posed(scene, world, z)[1].geom_xpos[: world.hand_shapes]
    position = rng.choice(links) + rng.normal(size=3) * 0.05
    return *posed(scene, world, z, position, Rotation.random(rng=rng).as_quat(scalar_first=True)), rng


@pytest.mark.parametrize("hand", ["leap", "shadow", "odd"])
@settings(max_examples=10)
@given(seed=SEEDS)
def test_frames_and_jacobians_match_mujoco(packed, hand, seed):
    scene, world = packed(hand)
    scratch, data, rng = random_pose(scene, world, seed)
    for geom in range(world.shapes):
        *axes, _ = shape_pose(world, scratch, geom)
        np.testing.assert_allclose(np.transpose(axes).ravel(), data.geom_xmat[geom], atol=1e-9)
    geom, point = rng.integers(world.hand_shapes), rng.normal(size=3) * 0.1
    point_jacobian(world, scratch, 0, world.shape_frame[geom], tuple(point))
    expected = mujoco_jacobian(scene.model, data, geom, point)[:, :-6] @ scene.hand.coordinates.basis
    np.testing.assert_allclose(scratch.jacobian[0, : world.coordinates].T, expected, atol=1e-9)


@settings(max_examples=15)
@given(seed=SEEDS)
def test_separation_matches_mujoco_for_every_kind_of_shape(packed, seed):
    scene, world = packed("odd")
    scratch, data, _ = random_pose(scene, world, seed)
    for first in range(world.hand_shapes):
        for second in range(first + 1, world.shapes):
            poses = shape_pose(world, scratch, first), shape_pose(world, scratch, second)
            gap, normal, point = separation(world, first, poses[0], second, poses[1], (0.0, 0.6, 0.8), 1.0)
            segment = np.zeros(6)
            expected = mujoco.mj_geomDistance(scene.model, data, first, second, 1.0, segment)
            if expected > 1e-4:
                assert gap == pytest.approx(expected, abs=2e-5)
                assert np.dot(normal, segment[3:] - segment[:3]) > 0.99 * expected
                assert np.dot(normal, point - segment[3:]) == pytest.approx(0, abs=3e-4)
            elif expected < -1e-4:
                assert gap < 0


@pytest.mark.parametrize("hand", ["leap", "shadow", "odd"])
def test_collision_tests_agree_with_mujoco(packed, hand):
    scene, world = packed(hand)
    seen = set()
    for seed in range(30):
        scratch, data, _ = random_pose(scene, world, seed)
        on_object = (data.contact.geom >= world.hand_shapes).any(axis=1)
        update_shape_centres(world, scratch)
        with np.errstate(over="ignore"):
            found = hits_object(world, scratch), hits_itself(world, scratch, ALL_CHAINS)
        assert found == (on_object.any(), (~on_object).any())
        seen |= set(enumerate(found))
    assert len(seen) == 4


@given(seed=SEEDS)
def test_limits_are_enforced_or_refused(packed, seed):
    scene, world = packed("shadow")
    coordinates = scene.hand.coordinates
    scratch, _ = posed(
        scene, world, np.random.default_rng(seed).uniform(coordinates.lower - 0.2, coordinates.upper + 0.2)
    )
    if enforce_limits(world, scratch):
        z = scratch.z[: world.coordinates].astype(np.float32)
        assert ((coordinates.lower <= z) & (z <= coordinates.upper)).all()
        assert (coordinates.limit_matrix @ z <= coordinates.limit_bound).all()


def test_the_field_matches_brute_force_near_the_object():
    plan = planned("leap", "duck")
    parts = [trimesh.Trimesh(part.vertices_m, part.faces) for part in plan.scene.solid.parts]
    points = np.random.default_rng(0).uniform(-0.045, 0.045, (300, 3))
    points = points[
        [all(((part.triangles[:, 0] - p) * part.face_normals).sum(1).min() < 0 for part in parts) for p in points]
    ]
    expected = np.min([trimesh.proximity.closest_point_naive(part, points)[1] for part in parts], axis=0)
    found = np.array([field_distance(plan.world[0], tuple(point))[0] for point in points])
    errors = np.abs(found - expected)[expected > 0.004]
    assert len(errors) > 100
    assert np.median(errors) < 5e-5
    assert errors.max() < 1.5e-3


def test_the_field_of_a_large_object_understates_distances_beyond_its_range():
    worlds = planned("leap", "cube").world.copy()
    fill_field(worlds, np.array([[-1.0] * 3, [1.0] * 3]))
    assert field_distance(worlds[0], (0.23, 0.0, 0.0))[0] == pytest.approx(0.2, abs=1e-3)
    assert 0.3 < field_distance(worlds[0], (0.9, 0.0, 0.0))[0] < 0.87


def test_edges_are_told_from_faces():
    world = planned("leap", "cube").world[0]
    assert edge_closeness(world, (0.03, 0.0, 0.0), (1.0, 0.0, 0.0)) == pytest.approx(0, abs=1e-3)
    assert edge_closeness(world, (0.03, 0.03, 0.0), (0.5**0.5, 0.5**0.5, 0.0)) > 0.8


@given(seed=SEEDS)
def test_the_quick_look_up_agrees_with_the_distance(packed, seed):
    world, point = packed("leap")[1], tuple(np.random.default_rng(seed).normal(size=3) * 0.04)
    distance_m = field_distance(world, point)[0]
    for more_m in (-0.01, -1e-4, 1e-4, 0.01):
        assert is_within(world, point, distance_m + more_m) == (more_m > 0)


def test_one_step_to_the_planes_makes_sunken_fingertips_hover():
    plan, gaps_m = planned("leap", "cube"), []
    for grasp in seeds("leap", "cube")[:20]:
        scratch, _ = grasping(plan, grasp)
        assert step_to_planes(plan.world[0], scratch)
        z, position = scratch.z[:16], object_pose(scratch)[3]
        model, data = plan.scene.model, posed(plan.scene, plan.world[0], z, position, grasp.quat_wxyz)[1]
        for shape in grasp.contact_shape[: grasp.contacts]:
            gaps_m.append(mujoco.mj_geomDistance(model, data, shape, model.ngeom - 1, 1.0, None))
    np.testing.assert_allclose(gaps_m, HOVER_M, atol=1.5e-4)
