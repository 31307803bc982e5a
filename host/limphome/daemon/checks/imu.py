"""Finds an IMU that is not in the body's axes, or not in SI units, by navigation's motion."""

import math
from collections import deque
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.daemon.checks.kinematics import running_integral, turns_rad, values_at
from limphome.estimation.measurements import NavSample
from limphome.model.state import ATTITUDE, LINEAR, rotated_to_body, rotated_to_ned

_FIRST_LOOK_S, _LAST_LOOK_S, _SPAN_S = 0.4, 4.0, 4.0
_MOST_ROWS = 8000
_LONGEST_GAP_S = 1.2
_GRAVITY_WITHIN_MPS2, _RATES_WITHIN_RPS = 2.0, 0.25
_BOX_S = 0.6  # motion is compared as means over this long, which navigation's smoothing spares
_LAGS_S = np.arange(-0.1, 0.65, 0.1)
_LEAST_SPANS, _MOST_SPANS = 2, 5
_COHERENT, _MOST_SCALE = 0.85, 6.0


class Trust(Enum):
    UNSEEN = auto()
    PLAUSIBLE = auto()  # it shows gravity where navigation has it
    BORNE_OUT = auto()  # it has also followed the motion
    REFUSED = auto()


class _Signal(NamedTuple):
    name: str
    telling: float  # the least swing of navigation's that says anything
    most_turn_deg: float


_SIGNALS = (
    _Signal("rates of roll and pitch", 0.03, 25.0),
    _Signal("rate of yaw", 0.03, 25.0),
    _Signal("accelerations", 0.08, 60.0),  # a DVL that is turned a little looks the same
)


class ImuCheck:
    def __init__(self, gravity_mps2: float) -> None:
        self.trust, self.mistake = Trust.UNSEEN, ""
        self._gravity_mps2 = gravity_mps2
        self._nav: deque[NavSample] = deque(maxlen=_MOST_ROWS)
        self._imu: deque[Sequence[float]] = deque(maxlen=_MOST_ROWS)
        self._due_s = _FIRST_LOOK_S
        # For each signal and span: the correlation at each lag, whose angle is the IMU's turn,
        # and last the logarithm of the scale.
        self._spans: list[deque[np.ndarray]] = [deque(maxlen=_MOST_SPANS) for _ in _SIGNALS]

    def observe(self, navigation: Sequence[NavSample], imu: Sequence[Sequence[float]]) -> None:
        """A row of `imu` is a time, the gyro and the accelerometer."""
        if self.trust in (Trust.BORNE_OUT, Trust.REFUSED):
            return
        self._nav += navigation
        self._imu += imu
        if (
            not (navigation and self._imu)
            or self._nav[-1].time_s < self._nav[0].time_s + self._due_s
        ):
            return
        nav_s = np.array([sample.time_s for sample in self._nav])
        states, rows = np.array([sample.state for sample in self._nav]), np.array(self._imu)
        rows = rows[rows[:, 0] > nav_s[0] - _LONGEST_GAP_S]
        is_whole = all(
            len(each) > 1 and np.diff(np.r_[nav_s[0], each, nav_s[-1]]).max() < _LONGEST_GAP_S
            for each in (nav_s, rows[:, 0])
        )
        if is_whole and self.trust is Trust.UNSEEN:
            if not self._compare_means(nav_s, states, rows):
                self._due_s += _FIRST_LOOK_S
                return
        elif is_whole:
            self._compare_motion(nav_s, states, rows)
        self._due_s = _FIRST_LOOK_S if self.trust is Trust.UNSEEN else _SPAN_S
        self._nav.clear()
        self._imu.clear()

    def _compare_means(self, nav_s: Array, states: Array, rows: Array) -> bool:
        """Returns whether that settled it. A hard push can look wrong, but not for long."""
        lasted_s, attitude = nav_s[-1] - nav_s[0], states[:, ATTITUDE]
        lift_mps2 = rotated_to_body(attitude, (0.0, 0.0, -self._gravity_mps2)).mean(axis=0)
        rates_rps = turns_rad(attitude).sum(axis=0) / lasted_s
        means = rows[rows[:, 0] >= min(nav_s[0], rows[-1, 0]), 1:].mean(axis=0)
        has_gravity = math.dist(means[3:], lift_mps2) < _GRAVITY_WITHIN_MPS2
        if has_gravity and math.dist(means[:3], rates_rps) < _RATES_WITHIN_RPS:
            self.trust = Trust.PLAUSIBLE
        elif lasted_s < _LAST_LOOK_S:
            return False
        elif has_gravity:
            self._refuse("its gyro turns as navigation's attitude does not. Check its units")
        else:
            self._refuse(_gravity_mistake(means[3:], lift_mps2))
        return True

    def _compare_motion(self, nav_s: Array, states: Array, rows: Array) -> None:
        start_s = max(nav_s[0], rows[0, 0] + _LAGS_S[-1])
        starts_s = np.arange(start_s, min(nav_s[-1], rows[-1, 0] + _LAGS_S[0]) - _BOX_S, 0.15)
        if len(starts_s) < 8:
            return
        attitude = states[:, ATTITUDE]
        steps_mps = np.diff(rotated_to_ned(attitude, states[:, LINEAR]), axis=0)
        steps_mps[:, 2] -= self._gravity_mps2 * np.diff(nav_s)
        pushes_mps = sum(rotated_to_body(ends, steps_mps) for ends in (attitude[:-1], attitude[1:]))
        steps = np.vstack([np.zeros(6), np.hstack([turns_rad(attitude), np.divide(pushes_mps, 2)])])
        told = _swings(starts_s, nav_s, steps.cumsum(axis=0))
        integral = running_integral(rows[:, 0], rows[:, 1:])
        felt = _swings(starts_s - _LAGS_S[:, None], rows[:, 0], integral)
        is_borne_out = [
            self._judge(*each) for each in zip(_SIGNALS, self._spans, told, felt, strict=True)
        ]
        if self.trust is Trust.PLAUSIBLE and is_borne_out[0] and is_borne_out[1]:
            self.trust = Trust.BORNE_OUT

    def _judge(
        self, signal: _Signal, spans: deque[np.ndarray], told: np.ndarray, felt: np.ndarray
    ) -> bool:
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
        if not 1 / _MOST_SCALE < scale < _MOST_SCALE:
            self._refuse(f"it shows {scale:.2g} times navigation's {signal.name}. Check its units")
        elif mean[:-1].real.max() < abs(best) * math.cos(math.radians(signal.most_turn_deg)):
            self._refuse(
                f"it is turned about {abs(np.angle(best, deg=True)):.0f}° against navigation's "
                f"{signal.name}. Send it in the body's axes"
            )
        return True

    def _refuse(self, why: str) -> None:
        self.trust, self.mistake = Trust.REFUSED, self.mistake or why


def _swings(starts_s: Array, time_s: Array, integral: Array) -> list[np.ndarray]:
    """Each of _SIGNALS as complex means over boxes, less the mean of all, which holds the bias."""
    means = values_at(starts_s + _BOX_S, time_s, integral) - values_at(starts_s, time_s, integral)
    p, q, r, ahead, aside, _ = (
        np.moveaxis(means - means.mean(axis=-2, keepdims=True), -1, 0) / _BOX_S
    )
    return [p + 1j * q, r + 0j, ahead + 1j * aside]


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
