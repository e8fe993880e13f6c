import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from meshes import BUILT_IN_OBJECTS, MeshOptions, load_solid
from tests.meshes.shapes import in_object_frame, inside_parts

LONGEST_SIDE_MM = {"cube": 60, "cuboid": 90, "knife": 210, "lightbulb": 108, "duck": 95, "wineglass": 150}


@pytest.mark.parametrize("name", BUILT_IN_OBJECTS)
def test_real_size_and_origin_at_mujocos_centre_of_mass(name):
    solid = load_solid(name)
    spec = mujoco.MjSpec()
    body = spec.worldbody.add_body()
    for index, part in enumerate(solid.parts):
        assert len(part.vertices_m) <= 64
        spec.add_mesh(name=str(index), uservert=part.vertices_m.ravel())
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=str(index))
    model = spec.compile()
    assert solid.extents_m.max() * 1000 == pytest.approx(LONGEST_SIDE_MM[name])
    np.testing.assert_allclose(model.body_ipos[1], 0, atol=1e-7)
    assert model.body_mass[1] == pytest.approx(1000 * sum(part.volume_m3 for part in solid.parts), rel=1e-4)


@pytest.mark.parametrize("name", BUILT_IN_OBJECTS)
def test_axis_is_recorded_exactly_where_turning_changes_nothing(name):
    solid = load_solid(name)
    turned_m = Rotation.from_rotvec([0, 0, 0.7]).apply(solid.vertices_m)
    if inside_parts(solid, turned_m, margin_m=0.0015).all():
        np.testing.assert_array_equal(solid.symmetry_axis, [0, 0, 1])
    else:
        assert solid.symmetry_axis is None


def test_wineglass_is_open():
    solid = load_solid("wineglass")
    assert not inside_parts(solid, in_object_frame(solid, [(0.02, 0, z) for z in np.linspace(0.08, 0.16)])).any()


def test_can_be_resized_but_keeps_its_unit():
    np.testing.assert_allclose(load_solid("cube", MeshOptions(size=0.04)).extents_m, 0.04)
    assert load_solid("cube", MeshOptions(scale=0.5)).parts[0].volume_m3 == pytest.approx(0.03**3)
    np.testing.assert_allclose(load_solid("cube", MeshOptions(unit="mm")).extents_m, 0.06)
