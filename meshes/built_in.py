"""Objects made in code, at real size. Each is a list of point sets in millimetres, whose hulls are its parts."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

Points = np.ndarray


def _box(x: float, y: float, z: float) -> Points:
    return np.array(list(product((-0.5, 0.5), repeat=3))) * (x, y, z)


def _turned(profile: Sequence[tuple[float, float]], angles_rad: np.ndarray) -> Points:
    """A profile of (radius, z) at each of the angles about z."""
    return np.array([(r * np.cos(angle), r * np.sin(angle), z) for r, z in profile for angle in angles_rad])


def _lathe(profile: Sequence[tuple[float, float]], sides: int) -> Points:
    return _turned(profile, np.linspace(0, 2 * np.pi, sides, endpoint=False))


def _loft(sections: Sequence[tuple[float, float, float, float]], sides: int) -> Points:
    """Ellipses across x, each given as (x, centre z, half width, half height)."""
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    return np.array([(x, w * np.sin(a), z + h * np.cos(a)) for x, z, w, h in sections for a in angles])


def _cube() -> list[Points]:
    return [_box(60, 60, 60)]


def _cuboid() -> list[Points]:
    return [_box(90, 50, 35)]


def _knife() -> list[Points]:
    """A utility knife along x, with its edge towards -z."""
    handle = _loft([(-110, -2, 6, 9), (-104, -2, 9, 13), (-55, 0, 10, 13.5), (-6, 1, 8, 11)], 12)
    bolster = _loft([(-6, -1, 8, 14), (0, -2, 6, 15)], 8)
    spine = [(0, 11), (55, 11), (82, 8), (100, 3)]
    edge = [(0, -17), (45, -16), (70, -12), (88, -5)]
    blade = [(x, side * half, z) for line, half in ((spine, 1.5), (edge, 0.6)) for x, z in line for side in (-1, 1)]
    return [handle, bolster, np.array(blade)]


def _lightbulb() -> list[Points]:
    """An A60 bulb with an E27 cap."""
    dome = _lathe([(30, 78), (26.5, 92), (16.5, 103), (0, 108)], 16)
    shoulder = _lathe([(18, 50), (27, 65), (30, 78)], 16)
    neck = _lathe([(13.5, 27), (18, 50)], 16)
    cap = _lathe([(5, 0), (13, 7), (13, 27)], 12)
    return [dome, shoulder, neck, cap]


def _duck() -> list[Points]:
    """A rubber duck that looks along x."""
    body = _lathe([(0.66, 0), (0.94, 8), (1, 20), (0.86, 33), (0.45, 43)], 12) * (38, 31, 1)
    head = _lathe([(12, 39), (18.5, 47), (20, 56), (16.5, 66), (9, 72.5), (0, 74.5)], 10) + np.array([16, 0, 0])
    beak = _loft([(33, 53, 11, 5.5), (44, 53, 9, 3), (49, 54, 4, 1.5)], 8)
    tail = _loft([(-23, 25, 19, 12), (-39, 35, 11, 9), (-46, 49, 3, 2)], 8)
    return [body, head, beak, tail]


def _wineglass() -> list[Points]:
    """An open bowl of two tiers of staves, on a stem and a foot."""
    foot = _lathe([(31, 0), (31, 2), (4.5, 7)], 16)
    stem = _lathe([(4.5, 7), (4.5, 62)], 8)
    bottom = _lathe([(4.5, 62), (18, 68), (27, 77)], 20)
    wall = 2.5
    tiers = [[(27.0, 77), (33, 89), (35, 103)], [(35, 103), (33.5, 126), (29, 150)]]
    staves = []
    for outside, start in product(tiers, np.linspace(0, 2 * np.pi, 10, endpoint=False)):
        angles = start + np.linspace(0, 2 * np.pi / 10, 3)
        inside = [(radius - wall, z) for radius, z in outside[::2]]
        staves.append(np.concatenate([_turned(outside, angles), _turned(inside, angles[::2])]))
    return [foot, stem, bottom, *staves]


_SHAPES: dict[str, Callable[[], list[Points]]] = {
    "cube": _cube,
    "cuboid": _cuboid,
    "knife": _knife,
    "lightbulb": _lightbulb,
    "duck": _duck,
    "wineglass": _wineglass,
}
BUILT_IN_OBJECTS = tuple(_SHAPES)
SYMMETRIC_ABOUT_Z = ("lightbulb", "wineglass")


def built_in_points_m(name: str) -> list[Points]:
    """Rounded to a micrometre, so that the object and its hash don't depend on a platform's sine."""
    return [np.round(points / 1000, 6) + 0.0 for points in _SHAPES[name]()]
