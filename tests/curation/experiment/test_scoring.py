import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from curation.experiment.scoring import group_hits, joint_groups, paired_gain
from graspgen.hands import load_hand


def test_the_shadow_hand_has_the_reports_seven_groups():
    hand = load_hand("shadow")
    groups = joint_groups(hand, hand.joint_names)
    assert [len(joints) for joints in groups.values()] == [2, 2, 2, 2, 5, 2, 4]
    assert groups["abduction"] == ["rh_FFJ4", "rh_MFJ4", "rh_RFJ4", "rh_LFJ4"]
    assert "wrist" not in joint_groups(hand, hand.joint_names[2:])


def test_other_hands_are_scored_by_finger():
    hand = load_hand("leap")
    groups = joint_groups(hand, hand.joint_names)
    assert [len(joints) for joints in groups.values()] == [4, 4, 4, 4]
    assert {name for joints in groups.values() for name in joints} == set(hand.joint_names)


def test_a_group_needs_every_joint_within_the_tolerance():
    errors_rad = np.array([[0.09, -0.09, 0.0], [0.0, -0.11, 0.0], [np.nan, 0.0, 0.5]])
    hits = group_hits(errors_rad, ["a", "b", "c"], {"pair": ["a", "b"], "lone": ["c"]}, 0.1)
    assert {name: list(hit) for name, hit in hits.items()} == {
        "pair": [1, 0, 0],
        "lone": [1, 1, 0],
        "overall": [1, 0.5, 0],
    }


@given(st.integers(0, 1000))
def test_with_one_source_of_noise_the_interval_is_a_paired_t_tests(seed):
    first, second = np.random.default_rng(seed).random((2, 8)) / 4
    expected = stats.ttest_rel(first, second).confidence_interval()
    by_pose = np.tile(first, (3, 1)), np.tile(second, (3, 1))
    assert paired_gain(*by_pose)[1:] == pytest.approx(expected)
    assert paired_gain(by_pose[0].T, by_pose[1].T)[1:] == pytest.approx(expected)


@pytest.mark.parametrize(("seed_noise", "pose_noise"), [(0.0, 0.0), (0.03, 0.0), (0.0, 0.2), (0.02, 0.1)])
def test_intervals_cover_a_known_gain(seed_noise, pose_noise):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        chance = 0.55 + seed_noise * rng.normal(size=(3, 1)) + pose_noise * rng.uniform(-1.7, 1.7, 500)
        gain = paired_gain(1.0 * (rng.random((3, 500)) < chance), 1.0 * (rng.random((3, 500)) < 0.5))
        covered.append(gain.low <= 0.05 <= gain.high)
    assert np.mean(covered) >= 0.92
