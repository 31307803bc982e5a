"""Finds an IMU that is not in the body's axes, or not in SI units, by navigation's motion."""

import math
from collections import deque
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.daemon.checks.inertial import SPAN_S, Phasors, Span, SpanBuffer
from limphome.daemon.checks.kinematics import turns_rad
from limphome.daemon.checks.mounting import MOST_DVL_TURN_DEG, MountingCheck
from limphome.daemon.checks.standing import Standing
from limphome.estimation.measurements import NavSample
from limphome.model.state import ANGULAR, ATTITUDE, rotated_to_body

_FIRST_LOOK_S, _LAST_LOOK_S = 0.4, 4.0
_GRAVITY_WITHIN_MPS2, _RATES_WITHIN_RPS = 2.0, 0.25
_CALM_RPS = 1.0
_LEVER_M, _SPIN_UP_S = 0.3, 1.0  # the IMU may be this far off centre
_LEAST_SPANS, _MOST_SPANS = 2, 5
_COHERENT = 0.85
# A controller answers navigation's noise, so the IMU may feel a small, twisted echo of it.
_SAME_SCALE, _OTHER_UNITS = 2.5, 25.0


class Trust(Enum):
    UNSEEN = auto()
    PLAUSIBLE = auto()  # it shows gravity where navigation has it
    BORNE_OUT = auto()  # it has also followed the motion
    REFUSED = auto()


class _Signal(NamedTuple):
    name: str
    telling: float  # the least swing of navigation's that says anything
    most_turn_deg: float
    is_gyro: bool = True


_SIGNALS = (
    _Signal("rates of roll and pitch", 0.03, 25.0),
    _Signal("rate of yaw", 0.03, 25.0),
    _Signal("accelerations", 0.08, MOST_DVL_TURN_DEG, False),
)


class ImuCheck:
    def __init__(self, gravity_mps2: float) -> None:
        self.trust, self.mistake = Trust.UNSEEN, ""
        self._gravity_mps2 = gravity_mps2
        self._buffer, self._mounting = SpanBuffer(), MountingCheck(gravity_mps2)
        self._due_s = _FIRST_LOOK_S
        # For each signal and span: the correlation at each lag, whose angle is the IMU's turn,
        # and last the logarithm of the scale.
        self._spans: list[deque[Phasors]] = [deque(maxlen=_MOST_SPANS) for _ in _SIGNALS]

    def observe(self, navigation: Sequence[NavSample], imu: Sequence[Sequence[float]]) -> None:
        """A row of `imu` is a time, the gyro and the accelerometer."""
        if self.trust in (Trust.BORNE_OUT, Trust.REFUSED):
            return
        if self.trust is Trust.UNSEEN and navigation and imu and self._agrees(navigation[-1], imu):
            self.trust, self._due_s = Trust.PLAUSIBLE, SPAN_S
        if self._buffer.add(navigation, imu) < self._due_s:
            return
        span = self._buffer.span()
        if span and self.trust is Trust.PLAUSIBLE:
            self._compare_motion(span)
        elif span and not self._compare_means(*span):
            self._due_s += _FIRST_LOOK_S
            return
        self._due_s = _FIRST_LOOK_S if self.trust is Trust.UNSEEN else SPAN_S
        self._buffer.clear()

    def _agrees(self, sample: NavSample, imu: Sequence[Sequence[float]]) -> bool:
        """At rest one look is enough, so that the IMU is in use before any thrust."""
        means = np.mean(imu, axis=0)
        lift_mps2 = rotated_to_body(sample.state[ATTITUDE], (0.0, 0.0, -self._gravity_mps2))
        return (
            math.dist(means[4:], lift_mps2) < _GRAVITY_WITHIN_MPS2 / 2
            and math.dist(means[1:4], sample.state[ANGULAR]) < _RATES_WITHIN_RPS / 2
        )

    def _compare_means(self, nav_s: Array, states: Array, rows: Array) -> bool:
        """Returns whether that settled it. A hard push can look wrong, but not for long."""
        lasted_s, attitude = nav_s[-1] - nav_s[0], states[:, ATTITUDE]
        lift_mps2 = rotated_to_body(attitude, (0.0, 0.0, -self._gravity_mps2)).mean(axis=0)
        steps_rad = turns_rad(attitude)
        rates_rps = steps_rad.sum(axis=0) / lasted_s
        means = rows[rows[:, 0] >= min(nav_s[0], rows[-1, 0]), 1:].mean(axis=0)
        has_gravity = math.dist(means[3:], lift_mps2) < _GRAVITY_WITHIN_MPS2
        if has_gravity and math.dist(means[:3], rates_rps) < _RATES_WITHIN_RPS:
            self.trust = Trust.PLAUSIBLE
        elif lasted_s < _LAST_LOOK_S:
            return False
        elif np.abs(steps_rad).sum() > _CALM_RPS * lasted_s:
            pass  # a spin pulls at the accelerometer, and may outrun the attitude: look again
        elif has_gravity:
            self._refuse("its gyro turns as navigation's attitude does not. Check its units")
        else:
            self._refuse(_gravity_mistake(means[3:], lift_mps2))
        return True

    def _compare_motion(self, span: Span) -> None:
        if (boxes_s := span.boxes_s()) is None:
            return
        told, felt = span.told(boxes_s), span.felt(boxes_s, self._gravity_mps2)
        spin_rps = np.abs(span.imu[:, 1:4]).max()
        if told.accel_mps2.std() < _LEVER_M * (spin_rps**2 + spin_rps / _SPIN_UP_S):
            told = told._replace(accel_mps2=0 * told.accel_mps2)  # turning could account for it
        is_borne_out = [
            self._judge(*each) for each in zip(_SIGNALS, self._spans, told, felt, strict=True)
        ]
        if self._mounting.standing is Standing.OPEN:  # slower, but it sees smaller accelerations
            self._mounting.compare(span)
        if (turn_deg := abs(self._mounting.turn_deg or 0.0)) > MOST_DVL_TURN_DEG:
            self._refuse_as_turned(turn_deg, "accelerations")
        if self.trust is Trust.PLAUSIBLE and is_borne_out[0] and is_borne_out[1]:
            self.trust = Trust.BORNE_OUT

    def _judge(self, signal: _Signal, spans: deque[Phasors], told: Phasors, felt: Phasors) -> bool:
        """Whether it agrees. A lag can pass for a turn, so each reading gets its best lag."""
        size, sizes = (np.sqrt((np.abs(each) ** 2).mean(axis=-1)) + 1e-12 for each in (told, felt))
        if size > signal.telling:  # which NaN is not
            correlation = (told * felt.conj()).mean(axis=-1) / (size * sizes)
            spans.append(np.append(correlation, math.log(sizes.mean() / size)))
        if len(spans) < _LEAST_SPANS:
            return False
        mean = np.mean(spans, axis=0)
        best, scale = mean[np.abs(mean[:-1]).argmax()], math.exp(mean[-1].real)
        if abs(best) < _COHERENT:
            return False
        if signal.is_gyro and not 1 / _OTHER_UNITS < scale < _OTHER_UNITS:
            self._refuse(f"it shows {scale:.2g} times navigation's {signal.name}. Check its units")
        elif not 1 / _SAME_SCALE < scale < _SAME_SCALE:
            return False
        elif mean[:-1].real.max() < abs(best) * math.cos(math.radians(signal.most_turn_deg)):
            self._refuse_as_turned(abs(float(np.angle(best, deg=True))), signal.name)
        return True

    def _refuse_as_turned(self, turn_deg: float, shown_by: str) -> None:
        self._refuse(
            f"it is turned about {turn_deg:.0f}° against navigation's {shown_by}. "
            "Send it in the body's axes"
        )

    def _refuse(self, why: str) -> None:
        self.trust, self.mistake = Trust.REFUSED, self.mistake or why


def _gravity_mistake(felt_mps2: Array, lift_mps2: Array) -> str:
    felt, expected = float(np.linalg.norm(felt_mps2)), float(np.linalg.norm(lift_mps2))
    if abs(felt - expected) > _GRAVITY_WITHIN_MPS2 / 2:
        return (
            f"its accelerometer reads {felt:.2g} m/s² where gravity gives {expected:.2g}. "
            "Send m/s², with gravity left in"
        )
    angle_deg = math.degrees(math.acos(np.clip(felt_mps2 @ lift_mps2 / (felt * expected), -1, 1)))
    return (
        f"it shows gravity {angle_deg:.0f}° from where navigation has it. "
        "Send it in the body's axes" + ", and check navigation.frame" * (angle_deg > 135)
    )
