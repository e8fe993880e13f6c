"""Find the servo and the delay whose simulated motion lines up best with the logs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import approx_fprime, least_squares

from graspgen.errors import InputError
from graspgen.hands.profile import LONGEST_DELAY_S, ServoModel
from trainer.identification.logs import Log
from trainer.identification.pendulum import Pendulum, simulate

NAMES = [field.name for field in fields(ServoModel)]
FIRST_STIFFNESSES = (3.0, 15.0, 75.0)
"""Where the searches start, in the pendulum's weight torque for each radian."""
WORST_FIT = 0.1
"""The error, as a share of the motion's deviation, beyond which the model does not describe the logs."""
VAGUEST = 0.1
"""The standard error, as a share of the value, beyond which the logs don't determine it."""


@dataclass(frozen=True)
class Fit:
    servo: ServoModel
    standard_errors: dict[str, float]
    """By the servo's field names. They assume independent noise and a true model, so real errors are larger."""
    logs: Sequence[Log]
    simulated_rad: list[NDArray[np.float64]]
    rms_rad: float
    rms_without_delay_rad: float


def fit_servo(logs: Sequence[Log], pendulum: Pendulum) -> Fit:
    voltages = [log.voltage_v for log in logs if log.voltage_v is not None]
    nominal_v = float(np.median(np.concatenate(voltages))) if voltages else 1.0
    measured_rad = np.concatenate([log.position_rad for log in logs])
    widest_error_rad = max(np.abs(log.target_rad - log.position_rad).max() for log in logs)
    if widest_error_rad == 0:
        raise InputError("The logs' positions are copies of their targets. Log what the servo's encoder reads.")

    def motion(servo: ServoModel) -> list[NDArray[np.float64]]:
        return [simulate(servo, pendulum, log, nominal_v) for log in logs]

    def errors_rad(servo: ServoModel) -> NDArray[np.float64]:
        return np.concatenate(motion(servo)) - measured_rad

    def search(kp: float) -> tuple[float, ServoModel, dict[str, float]]:
        first = ServoModel(
            kp=kp,
            damping=0.05 * kp,
            armature=pendulum.inertia,
            friction=0.1 * pendulum.weight_torque,
            max_torque=0.3 * kp * widest_error_rad,
            delay_s=0.02,
        )
        scale = np.array(list(vars(first).values()))

        def residuals(x: NDArray[np.float64]) -> NDArray[np.float64]:
            return errors_rad(ServoModel(*(scale * x).tolist()))

        most = np.where(np.array(NAMES) == "delay_s", LONGEST_DELAY_S / scale, np.inf)
        found = least_squares(
            residuals,
            np.ones(len(scale)),
            lambda x: approx_fprime(x, residuals, 1e-3 * (x + 0.01)),  # Wide steps, since sticking makes it rough.
            bounds=(1e-4, most),
            x_scale=1.0,
            ftol=1e-5,
            max_nfev=60,
        )
        variance = np.diag(np.linalg.inv(found.jac.T @ found.jac + 1e-12 * np.eye(len(scale)))) * np.mean(found.fun**2)
        spread = dict(zip(NAMES, (scale * np.sqrt(variance)).tolist(), strict=True))
        return _rms(found.fun), ServoModel(*(scale * found.x).tolist()), spread

    searches = (search(stiffness * pendulum.weight_torque) for stiffness in FIRST_STIFFNESSES)
    rms_rad, servo, standard_errors = min(searches, key=lambda result: result[0])
    if rms_rad > WORST_FIT * measured_rad.std():
        raise InputError(
            f"No servo fits the logs: the best is off by {np.degrees(rms_rad):.1f}°. Check --down, that targets and "
            "positions have the same unit and sign, and that nothing touched the pendulum."
        )
    if standard_errors["kp"] > VAGUEST * servo.kp:
        raise InputError(
            "There is too little motion against gravity to tell the servo's stiffness. "
            "Lift the pendulum towards level on both sides, or use a heavier one."
        )
    unlimited = replace(servo, max_torque=None)
    if _rms(errors_rad(unlimited)) < 1.01 * rms_rad:
        servo = unlimited
        del standard_errors["max_torque"]
    without_delay = errors_rad(replace(servo, delay_s=0.0))
    return Fit(servo, standard_errors, logs, motion(servo), _rms(errors_rad(servo)), _rms(without_delay))


def _rms(values: NDArray[np.float64]) -> float:
    return float(np.sqrt(np.mean(values**2)))
