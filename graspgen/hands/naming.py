"""Matching a dataset's joint names to a hand's, across prefixes, letter case and zero-based numbering."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from graspgen.errors import InputError

_Words = tuple[str, ...]
_Run = TypeVar("_Run", str, _Words)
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


def common_start(runs: Sequence[_Run]) -> _Run:
    """The letters, or the words, that all of `runs` begin with."""
    differing = (index for index, items in enumerate(zip(*runs, strict=False)) if len(set(items)) > 1)
    return runs[0][: next(differing, min(map(len, runs)))]


def _words(name: str) -> _Words:
    return tuple(re.findall(r"[^\W\d_]+|\d+", name.casefold()))


def _joined(words: _Words) -> str:
    """Without separators, except between numbers: "1.0" is not "10"."""
    return re.sub(r"(?<!\d)\.|\.(?!\d)", "", ".".join(words))


def _stems(joint_names: Sequence[str]) -> tuple[list[str], tuple[_Words, _Words]]:
    """The names without the leading and trailing words that all share, and those words."""
    words = [_words(name) for name in joint_names]
    spare = min(map(len, words)) - 1
    lead = common_start(words)[:spare]
    trail = common_start([name[::-1] for name in words])[: spare - len(lead)][::-1]
    return [_joined(name[len(lead) : len(name) - len(trail)]) for name in words], (lead, trail)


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
        runs = [(start, end) for start, end in runs if _joined(words[start:end]) in known]
        if not runs:
            continue
        start, end = max(runs, key=lambda run: run[1] - run[0])
        affixes, stem = (words[:start], words[end:]), _joined(words[start:end])
        if _OTHER_QUANTITIES.isdisjoint(words[:start] + words[end:]):
            if stem in groups[affixes]:
                raise InputError(f"{names[groups[affixes][stem]]!r} and {name!r} name the same joint. Keep one.")
            groups[affixes][stem] = column
    return groups


def _choose(
    groups: dict[tuple[_Words, _Words], dict[str, int]], own_affixes: tuple[_Words, _Words], names: Sequence[str]
) -> dict[str, int]:
    """The group with the hand's own prefix, else the fullest, else the plainest; and bare names that fill its gaps."""
    own = {*own_affixes[0], *own_affixes[1]} - _POSITION_WORDS
    extra = {affixes: {*affixes[0], *affixes[1]} - _POSITION_WORDS for affixes in groups}

    def rank(affixes: tuple[_Words, _Words]) -> tuple[bool, int, int]:
        return bool(own) and own <= extra[affixes], len(groups[affixes]), -len(extra[affixes] - own)

    ranked = sorted(groups, key=rank, reverse=True)
    chosen: dict[str, int] = {}
    for affixes in ranked:
        if not chosen or (not extra[affixes] and chosen.keys().isdisjoint(groups[affixes])):
            chosen |= groups[affixes]
        elif rank(affixes) == rank(ranked[0]):
            first, second = (names[min(groups[tied].values())] for tied in (ranked[0], affixes))
            raise InputError(f"names like {first!r} and names like {second!r} fit the hand equally well. Keep one set.")
    return chosen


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
