import pytest
from hypothesis import given
from hypothesis import strategies as st

from graspgen.errors import InputError
from graspgen.hands import match_joints

COUNTS = {"WR": 2, "FF": 4, "MF": 4, "RF": 4, "LF": 5, "TH": 5}
PARTS = [(family, number) for family, count in COUNTS.items() for number in range(count, 0, -1)]
SHADOW = [f"rh_{family}J{number}" for family, number in PARTS]


def matched(names, joints=SHADOW):
    return {joint: names[column] for joint, column in match_joints(names, joints).columns.items()}


@given(
    prefix=st.sampled_from(["", "rh_", "lh_", "robot0:", "observation.state.", "right_hand/", "hand 1 "]),
    suffix=st.sampled_from(["", ".pos", "_joint", " (rad)"]),
    case=st.sampled_from([str, str.lower, str.upper]),
    shift=st.sampled_from([0, 1]),
    parts=st.permutations(PARTS),
    others=st.lists(st.sampled_from(["image", "WRJTx", "WRJRz", "_", "", "index", "3"]), unique=True),
)
def test_any_spelling_of_the_names_is_matched(prefix, suffix, case, shift, parts, others):
    names = others + [case(f"{prefix}{family}J{number - shift}{suffix}") for family, number in parts]
    match = match_joints(names, SHADOW)
    assert match.columns == {f"rh_{f}J{n}": len(others) + column for column, (f, n) in enumerate(parts)}
    assert (match.shift, match.unmatched, match.missing) == (shift, tuple(others), ())


def test_the_tendons_sum_is_not_taken_for_a_zero_based_joint():
    assert matched(["FFJ0", "FFJ3", "FFJ4"]) == {"rh_FFJ4": "FFJ4", "rh_FFJ3": "FFJ3"}
    assert matched(["FFJ0", "FFJ3"]) == {"rh_FFJ3": "FFJ3"}
    assert matched(["FFJ0", "FFJ1", "FFJ2", "FFJ3", "FFJ4"])["rh_FFJ1"] == "FFJ1"


def test_some_of_the_joints_are_enough():
    assert matched(["ffj2", "ffj1"]) == {"rh_FFJ2": "ffj2", "rh_FFJ1": "ffj1"}
    assert matched(["robot0:FFJ1", "robot0:FFJ0"]) == {"rh_FFJ2": "robot0:FFJ1", "rh_FFJ1": "robot0:FFJ0"}
    assert match_joints(["image"], SHADOW).missing == tuple(SHADOW)


def test_a_hand_that_counts_from_zero_takes_names_that_count_from_one():
    hand = ["ffj0", "ffj1", "ffj2", "thj0", "thj1", "thj2"]
    assert matched(["FFJ1", "FFJ2", "FFJ3"], hand) == {"ffj0": "FFJ1", "ffj1": "FFJ2", "ffj2": "FFJ3"}


def test_joints_named_by_numbers():
    hand = [str(number) for number in range(12)]
    names = [f"joint_{number}" for number in range(12)]
    assert matched(names, hand) == dict(zip(hand, names, strict=True))
    dotted = [f"joint_{number}.0" for number in range(12)]
    assert matched(names, dotted) == dict(zip(dotted, names, strict=True))
    assert matched(dotted, hand) == dict(zip(hand, dotted, strict=True))


def test_positions_are_preferred_to_other_quantities():
    assert matched(["FFJ1_vel", "FFJ1_target", "FFJ1_pos"]) == {"rh_FFJ1": "FFJ1_pos"}
    assert matched(["FFJ1_vel"]) == {}


def test_names_spelled_in_two_ways_are_all_matched():
    assert matched(["rh_FFJ1", "rh_FFJ2", "FFJ3"]) == {"rh_FFJ3": "FFJ3", "rh_FFJ2": "rh_FFJ2", "rh_FFJ1": "rh_FFJ1"}


def test_two_hands_are_told_apart_only_by_the_hands_own_prefix():
    assert matched(["lh_FFJ1", "rh_FFJ1"]) == {"rh_FFJ1": "rh_FFJ1"}
    assert matched(["lh_FFJ1", "lh_FFJ2", "rh_FFJ1"]) == {"rh_FFJ1": "rh_FFJ1"}
    with pytest.raises(InputError, match=r"'left_FFJ1'.*'right_FFJ1'"):
        match_joints(["left_FFJ1", "right_FFJ1"], SHADOW)
    with pytest.raises(InputError, match="same joint"):
        match_joints(["ffj1", "FFJ1"], SHADOW)
