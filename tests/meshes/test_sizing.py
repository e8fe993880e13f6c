import numpy as np
import pytest

from meshes import InputError, MeshOptions, load_solid, measure
from tests.meshes.shapes import box, saved


@pytest.mark.parametrize(
    ("name", "side", "options", "side_m"),
    [
        ("a.stl", 0.05, {}, 0.05),
        ("a.stl", 50, {"unit": "mm"}, 0.05),
        ("a.stl", 5, {"unit": "cm"}, 0.05),
        ("a.stl", 2, {"unit": "in"}, 0.0508),
        ("a.stl", 50, {"unit": "mm", "scale": 2}, 0.1),
        ("a.stl", 5, {"scale": 0.01}, 0.05),
        ("a.stl", 7, {"size": 0.5}, 0.5),
        ("a.glb", 0.05, {"unit": "mm"}, 0.05),
        ("a.glb", 50, {"unit": "mm"}, 0.05),
    ],
)
def test_size(tmp_path, name, side, options, side_m):
    measured = measure(saved(box([side] * 3), tmp_path / name), MeshOptions(**options))
    assert measured.fits
    np.testing.assert_allclose(measured.extents_m, side_m, rtol=1e-6)


@pytest.mark.parametrize(
    ("side", "options", "message"),
    [
        (50, {}, r"a.stl: it measures 50 x 50 x 50 m.*Give --unit mm \(50 x 50 x 50 mm\), or --size"),
        (3, {}, r"Give --unit cm \(30 x 30 x 30 mm\), or --unit in \(76.2"),
        (50, {"unit": "cm"}, r"0.5 m with --unit cm.*Give --unit mm"),
        (0.05, {"unit": "mm"}, r"Give --unit m \("),
        (5000, {}, "Give --size"),
        (1, {"size": 90}, "--size is in metres"),
    ],
)
def test_a_senseless_size_is_refused_with_what_would_fit(tmp_path, side, options, message):
    path = saved(box([side] * 3), tmp_path / "a.stl")
    assert not measure(path, MeshOptions(**options)).fits
    with pytest.raises(InputError, match=message):
        load_solid(path, MeshOptions(**options))


def test_the_range_is_the_hands(tmp_path):
    assert not measure(saved(box(), tmp_path / "a.stl"), fits_m=(0.1, 0.5)).fits


def test_an_unused_unit_is_reported(tmp_path):
    assert "--unit mm was not used" in load_solid(saved(box(), tmp_path / "a.glb"), MeshOptions(unit="mm")).notes[0]


@pytest.mark.parametrize(
    "options", [{"scale": 0}, {"size": -1}, {"size": np.nan}, {"unit": "ft"}, {"size": 1, "scale": 1}]
)
def test_impossible_options(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        MeshOptions(**options)
