"""Matching a dataset's joint names to a hand's, across prefixes, letter case and zero-based numbering."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from graspgen.errors import InputError

_Words = tuple[str, ...]
_POSITION_WORDS = {"pos", "position", "positions", "q", "qpos", "angle", "angles", "rad", "deg", "joint", "state"}
_OTHER_QUANTITIES = {"vel", "velocity", "qvel", "speed", "acc", "effort", "torque", "force", "current", "temperature"}


@dataclass(frozen=True)
class JointMatch:
    columns: dict[str, int]
    """For each of the hand's joints that was found, in the hand's order, its index among the given names."""
    shift: int
    """What was added to the names' numbers: 1 where they count from zero and the hand counts from one."""
    unmatched: tuple[str, ...]
    """The given names that are none of the hand's joints."""
    missing: tuple[str, ...]
    """The hand's joints that no name gave."""


def match_joints(names: Sequence[str], joint_names: Sequence[str]) -> JointMatch:
    """Find `joint_names` among `names`, which may hold other things too.

    Raises InputError where two sets of names fit equally well, such as a left and a right hand's.
    """
    stems, own_affixes = _stems(joint_names)
    if len(set(stems)) < len(stems) or set(joint_names) <= set(names):
        shift, found = 0, {joint: list(names).index(joint) for joint in joint_names if joint in names}
    else:
        groups = _group_by_affixes(names, stems)
        chosen = _choose(groups, own_affixes, names)
        shift = _numbering_shift(set(chosen), set(stems))
        shifted = {_renumber(stem, shift): column for stem, column in chosen.items()}
        found = {joint: shifted[stem] for joint, stem in zip(joint_names, stems, strict=True) if stem in shifted}
    unmatched = tuple(name for column, name in enumerate(names) if column not in found.values())
    return JointMatch(found, shift, unmatched, tuple(joint for joint in joint_names if joint not in found))


def _words(name: str) -> _Words:
    return tuple(re.findall(r"[^\W\d_]+|\d+", name.casefold()))


def _stems(joint_names: Sequence[str]) -> tuple[list[str], tuple[_Words, _Words]]:
    """The names without the leading and trailing words that all share, and those words."""
    words = [_words(name) for name in joint_names]
    spare = min(map(len, words)) - 1
    lead = tuple(os.path.commonprefix(words))[:spare]
    trail = tuple(os.path.commonprefix([name[::-1] for name in words]))[: spare - len(lead)][::-1]
    return ["".join(name[len(lead) : len(name) - len(trail)]) for name in words], (lead, trail)


def _number(stem: str) -> tuple[str, int | None]:
    """("ffj", 2) for "ffj2"."""
    family = stem.rstrip("0123456789")
    return family, int(stem[len(family) :]) if family != stem else None


def _renumber(stem: str, shift: int) -> str:
    family, number = _number(stem)
    return stem if number is None or not shift else f"{family}{number + shift}"


def _group_by_affixes(names: Sequence[str], stems: list[str]) -> dict[tuple[_Words, _Words], dict[str, int]]:
    """The column of each name that holds a stem, or one numbered next to a stem, by the words around it."""
    known = {_renumber(stem, shift) for stem in stems for shift in (-1, 0, 1)}
    groups: dict[tuple[_Words, _Words], dict[str, int]] = defaultdict(dict)
    for column, name in enumerate(names):
        words = _words(name)
        runs = [(start, end) for start in range(len(words)) for end in range(start + 1, len(words) + 1)]
        runs = [(start, end) for start, end in runs if "".join(words[start:end]) in known]
        if not runs:
            continue
        start, end = max(runs, key=lambda run: run[1] - run[0])
        affixes, stem = (words[:start], words[end:]), "".join(words[start:end])
        if _OTHER_QUANTITIES.isdisjoint(words[:start] + words[end:]):
            if stem in groups[affixes]:
                raise InputError(f"{names[groups[affixes][stem]]!r} and {name!r} name the same joint. Keep one.")
            groups[affixes][stem] = column
    return groups


def _choose(
    groups: dict[tuple[_Words, _Words], dict[str, int]], own_affixes: tuple[_Words, _Words], names: Sequence[str]
) -> dict[str, int]:
    """The fullest group; of equals, the one named like the hand's joints, or else like plain positions."""

    def rank(affixes: tuple[_Words, _Words]) -> tuple[int, bool, int]:
        extra = {*affixes[0], *affixes[1]} - _POSITION_WORDS
        own = {*own_affixes[0], *own_affixes[1]} - _POSITION_WORDS
        return len(groups[affixes]), bool(own) and own <= extra, -len(extra - own)

    ranked = sorted(groups, key=rank, reverse=True)
    if len(ranked) > 1 and rank(ranked[0]) == rank(ranked[1]):
        first, second = (names[min(groups[affixes].values())] for affixes in ranked[:2])
        raise InputError(f"names like {first!r} and names like {second!r} fit the hand equally well. Keep one set.")
    return groups[ranked[0]] if ranked else {}


def _numbering_shift(given: set[str], stems: set[str]) -> int:
    """+1 or -1 where the given names run one past the hand's at one end and stop one short at the other.

    A lone FFJ0 beside FFJ3 and FFJ4 is no such evidence: Shadow's own software calls the sum J1 + J2 by that name.
    """
    numbers = defaultdict(list)
    for family, number in map(_number, stems):
        if number is not None:
            numbers[family].append(number)
    firsts = {f"{family}{min(found)}" for family, found in numbers.items()}
    lasts = {f"{family}{max(found)}" for family, found in numbers.items()}
    for shift, near, far in ((1, firsts, lasts), (-1, lasts, firsts)):
        if any({_renumber(stem, -shift), stem} <= given for stem in near) and given.isdisjoint(far):
            return shift
    return 0
