import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graspgen.camera import Camera, geom_corners
from graspgen.shading import Look, picture

SHAPES = """
<geom type="sphere" size=".05" rgba="1 0 0 1"/>
<geom type="box" size=".02 .03 .3" pos=".12 0 0" euler="20 30 40"/>
<geom type="capsule" size=".02 .05" pos="0 .12 0" euler="70 0 0"/>
<geom type="cylinder" size=".03 .02" pos="0 -.12 .03"/>
<geom type="mesh" mesh="wedge" pos="-.15 0 0"/>
"""
FLOOR = '<geom type="plane" size="0 0 1" pos="0 0 -.05"/>'


def posed(geoms):
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><asset><mesh name="wedge" vertex="0 0 0 .08 0 0 0 .05 0 0 0 .06"/></asset>
        <worldbody><camera name="above" pos="0 0 .5" fovy="40"/>{geoms}</worldbody></mujoco>"""
    )
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


@pytest.mark.parametrize("geoms", [SHAPES, SHAPES + FLOOR])
@given(st.integers(0, 10_000))
def test_every_pixel_agrees_with_a_single_ray(geoms, seed):
    """Cameras stand among the shapes too, so that some reach behind them."""
    model, data = posed(geoms)
    rng = np.random.default_rng(seed)
    camera = Camera.looking_at(rng.normal(0, 0.05, 3), rng.normal(0, 0.2, 3), 12, 9, fovy_deg=70)
    seen, geom = camera.see(model, data), np.zeros(1, np.int32)
    for y, x in np.ndindex(9, 12):
        ray = np.array([(x - 5.5) / 4.5, (4 - y) / 4.5, -1 / np.tan(np.radians(35))])
        ray /= np.linalg.norm(ray)
        range_m = mujoco.mj_ray(model, data, camera.pos_m, camera.camera_to_world @ ray, None, True, -1, geom)
        assert seen.geom[y, x] == geom[0]
        assert seen.depth_m[y, x] == pytest.approx(-ray[2] * range_m if range_m >= 0 else np.inf)


def test_a_model_camera_measures_depth_along_its_axis():
    model, data = posed(FLOOR)
    assert Camera.of_model(model, data, "above", 16, 12).depth(model, data) == pytest.approx(np.full((12, 16), 0.55))


@given(st.integers(0, 10_000), st.integers(20, 200))
def test_framing_is_tight_and_holds_every_point(seed, width):
    rng = np.random.default_rng(seed)
    points_m = rng.normal(size=(20, 3)) * rng.uniform(0.01, 1, 3)
    side = rng.normal(size=3) if seed % 4 else (0, 0, 1)
    pixels, depth_m = Camera.framing(points_m, side, width, 100, fill=0.9).project(points_m)
    assert (depth_m > 0).all()
    assert np.abs(2 * pixels / (width, 100) - 1).max() == pytest.approx(0.9)


def test_corners_bound_a_turned_box():
    model, data = posed('<geom type="box" size=".1 .2 .3" pos="1 0 0" euler="0 0 90"/>')
    corners_m = geom_corners(model, data)
    assert np.array([corners_m.min(axis=0), corners_m.max(axis=0)]) == pytest.approx(
        np.array([[0.8, -0.1, -0.3], [1.2, 0.1, 0.3]])
    )


def test_smoothed_edges_are_closer_to_a_finer_picture():
    model, data = posed(SHAPES)

    def taken(side_px, antialias):
        camera = Camera.framing(geom_corners(model, data), (1, 1, 1), side_px, side_px)
        return np.asarray(picture(model, data, camera, look=Look(antialias=antialias)).reduce(side_px // 40), float)

    finer = taken(320, False)
    assert np.abs(taken(40, True) - finer).mean() < 0.5 * np.abs(taken(40, False) - finer).mean()


def test_a_ball_shades_the_floor_away_from_the_light():
    model, data = posed('<geom type="sphere" size=".04" rgba="1 0 0 1"/>' + FLOOR)
    camera = Camera.of_model(model, data, "above", 100, 100)
    plain, shaded = (np.asarray(picture(model, data, camera, look=Look(shadows=on)), int) for on in (False, True))
    assert plain[50, 50, 0] > 200 > 60 > plain[50, 50, 1]
    darker = plain[..., 2] - shaded[..., 2] > 20
    assert darker[60:, 55:].sum() > 50
    assert not darker[:35].any()


def test_an_empty_view_is_all_background():
    model, data = posed(SHAPES)
    away = Camera.looking_at((0, 0, 2), (0, 0, 1), 8, 6)
    assert (np.asarray(picture(model, data, away, look=Look((0, 0, 1), shadows=True))) == (0, 0, 255)).all()
