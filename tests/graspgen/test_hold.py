"""A parallel gripper on a box, where Coulomb's law gives the answer."""

import mujoco
import numpy as np
import pytest

from graspgen.hold import TIMESTEP_S, HoldProtocol, HoldTest, Outcome

KP = 100.0


def gripper(mass_kg=0.1, friction=0.6, jaw='type="box" size=".005 .1 .1"'):
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option integrator="implicitfast" cone="elliptic" impratio="10"/>
      <default><joint damping="5"/><position kp="{KP}"/></default>
      <worldbody>
        <body pos="-.025 0 0"><joint name="a" type="slide" axis="1 0 0"/><geom {jaw} mass=".1"/></body>
        <body pos=".025 0 0"><joint name="b" type="slide" axis="-1 0 0"/><geom {jaw} mass=".1"/></body>
        <body name="object">
          <freejoint/><geom type="box" size=".02 .04 .04" mass="{mass_kg}" friction="{friction} .02"/>
        </body>
      </worldbody>
      <actuator><position joint="a"/><position joint="b"/></actuator>
    </mujoco>""")


def rows(squeezes_n, offset_m=0.0):
    qpos = np.tile([0, 0, 0, offset_m, 0, 1, 0, 0, 0], (len(squeezes_n), 1))
    return qpos, np.repeat(np.array(squeezes_n, float)[:, None] / KP, 2, axis=1)


@pytest.mark.parametrize(("mass_kg", "friction"), [(0.1, 0.6), (0.3, 0.6), (0.1, 0.2)])
@pytest.mark.parametrize("method", ["holds", "screen"])
def test_a_squeeze_holds_if_friction_can_carry_the_weight(mass_kg, friction, method):
    needed_n = 10 * mass_kg / (2 * friction)
    test = HoldTest(gripper(mass_kg, friction))
    held = getattr(test, method)(*rows(needed_n * np.array([0, 0.5, 0.9, 1.3, 3])))
    assert held.tolist() == [False, False, False, True, True]


def test_a_failure_has_its_cause_push_and_time():
    result = HoldTest(gripper()).run(*rows([0.75, 2]))
    assert result.outcome.tolist() == [Outcome.SHIFTED, Outcome.HELD]
    assert result.push.tolist() == [1, -1]  # The jaws resist the first push, along x.
    # Net 0.1 N on 0.1 kg covers 5 cm in 0.32 s, and the test looks every 0.1 s.
    assert result.time_s[0] == pytest.approx(0.4, abs=0.101)
    assert result.shift_m[1] == pytest.approx(1 / (2 * KP), rel=0.1)


def test_an_off_centre_pinch_needs_torsional_friction():
    model, pinch = gripper(jaw='type="sphere" size=".005"'), rows([5], offset_m=0.02)
    assert HoldTest(model).run(*pinch).outcome == Outcome.HELD
    assert HoldTest(model, HoldProtocol(torsional_friction=False)).run(*pinch).outcome == Outcome.TURNED


def test_directions_and_duration_are_followed():
    weak = rows([0.75])
    assert HoldTest(gripper(), HoldProtocol(directions=((7, 0, 0),))).holds(*weak)
    assert HoldTest(gripper(), HoldProtocol(seconds=0.1)).holds(*weak)
    assert not HoldTest(gripper(), HoldProtocol(directions=((0, 0.01, 0.01),))).holds(*weak)


def test_a_replay_is_the_motion_that_was_tested():
    test, (qpos, ctrl) = HoldTest(gripper()), rows([2])
    motion = test.replay(qpos[0], ctrl[0])
    assert motion.shape == (6, round(2.2 / TIMESTEP_S), 9)
    assert np.abs(motion[:, 24::25, 2]).max() == pytest.approx(test.run(qpos, ctrl).shift_m[0])


def test_no_rows_and_the_callers_model():
    model = gripper()
    assert HoldTest(model).holds(*rows([])).shape == HoldTest(model).screen(*rows([])).shape == (0,)
    assert model.opt.gravity[2] == -9.81
