"""Velocity and rates must add up to the change in pose. If they do not, how are they wrong?

Motion is taken a stretch at a time, and each reading of the velocity is scored by how far it
misses, as a share of the stretch. A reading wins only by fitting well nearly always: a leap, a
frozen position or a wave fits none, and so blames none.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from limphome.arrays import Array
from limphome.daemon.checks.kinematics import running_integral, turns_rad
from limphome.daemon.checks.response import LEFT_UP_SIGNS
from limphome.daemon.checks.standing import Standing
from limphome.estimation.measurements import NavSample
from limphome.model.state import ANGULAR, ATTITUDE, LINEAR, POSITION, rotated_to_ned

_VELOCITY_MISTAKES = (
    "Frame error: the velocity is in world axes, where body axes are expected. "
    'Set navigation.velocity_frame = "world".',
    "Frame error: the velocity is in body axes, where world axes are expected. "
    'Set navigation.velocity_frame = "body".',
    "Frame error: the velocity's sway and heave have the wrong sign for the pose. "
    "Send both in the axes that navigation.frame names.",
    "Frame error: the position's axes are swapped against the attitude's, as east-north-up is "
    "against north-east-down. Send both in the axes that navigation.frame names.",
)
_RATE_MISTAKES = (
    "Frame error: the rates of pitch and yaw have the wrong sign for the attitude. "
    "Send both in the axes that navigation.frame names.",
    "Unit error: the rates are 57 times too small. Check degrees against radians.",
    "Unit error: the rates are 57 times too large. Check degrees against radians.",
)
_SHORTEST_S, _LONGEST_GAP_S, _LATEST_S = 0.9, 1.2, 0.7
_STRETCH_M, _STRETCH_RAD, _SMALL_TURN_RAD = 0.35, 0.25, 1.5
_TO_BLAME, _TO_NAME_A_TURN, _TO_CLEAR_A_TURN, _TO_GIVE_UP = 5, 16, 30, 150  # stretches
# Misses are squared shares of the stretch.
_FITS, _MISSES, _WORST = 0.1, 0.25, 2.0
_CLEARS = 3.0  # summed over stretches
_TURNS_DEG = np.arange(-180, 180, 2)
_FLYABLE_TURN_DEG = 50
LEAST_TURN_DEG = 20  # a sound compass and a carefully fitted DVL can be nearly this far apart


class _Stretches(ABC):
    _longest_s: float

    def __init__(self) -> None:
        self.standing, self.mistake = Standing.OPEN, ""
        self._open: list[NavSample] = []
        self._count = 0
        self._misses = np.zeros(1)  # summed, for each reading

    def observe(self, sample: NavSample) -> None:
        stretch = self._open
        if stretch and not 0 < sample.time_s - stretch[-1].time_s < _LONGEST_GAP_S:
            stretch.clear()
        stretch.append(sample)
        lasted_s = sample.time_s - stretch[0].time_s
        if lasted_s > self._longest_s:
            self._open = [sample]
        elif lasted_s > _SHORTEST_S and self._is_telling(stretch[0].state, sample.state):
            self._open = [sample]
            time_s = np.array([each.time_s for each in stretch])
            seen, readings = self._read(time_s, np.array([each.state for each in stretch]))
            misses = ((readings - seen) ** 2).sum(axis=1) / (seen @ seen + 1e-12)
            if np.isfinite(misses).all():
                self._count, self._misses = self._count + 1, self._misses + misses.clip(max=_WORST)
                self.standing = self._judge(self._misses / self._count)

    def _weigh(self, declared: float, rivals: Array, mistakes: tuple[str, ...]) -> Standing:
        """From the mean misses."""
        if rivals.min() < _FITS and declared > _MISSES + rivals.min():
            self.mistake = mistakes[rivals.argmin()]
            return Standing.MISTAKEN if self._count >= _TO_BLAME else Standing.DOUBTED
        if (rivals.min() - declared) * self._count > _CLEARS:
            return Standing.BORNE_OUT
        return Standing.OPEN if self._count < _TO_GIVE_UP else Standing.GIVEN_UP

    @abstractmethod
    def _is_telling(self, first: Array, last: Array) -> bool: ...

    @abstractmethod
    def _read(self, time_s: Array, states: Array) -> tuple[Array, Array]:
        """The change in pose, and what each reading makes of it."""

    @abstractmethod
    def _judge(self, misses: Array) -> Standing: ...


class VelocityCheck(_Stretches):
    """A DVL that is turned a little is no frame error, and is given every benefit of the doubt."""

    _longest_s = 8.0
    turn_deg: float | None = None  # to starboard, once that is clear and worth telling
    _spin_rps = 0.0  # summed over stretches
    is_like_frame_error = False  # as on one heading, where world axes look like a turn

    def _is_telling(self, first: Array, last: Array) -> bool:
        return math.dist(first[POSITION].tolist(), last[POSITION].tolist()) > _STRETCH_M

    def _read(self, time_s: Array, states: Array) -> tuple[Array, Array]:
        attitude, velocity = states[:, ATTITUDE], states[:, LINEAR]
        world = rotated_to_ned(attitude, velocity)
        rivals = [
            velocity,
            rotated_to_ned(attitude, world),
            rotated_to_ned(attitude, velocity * LEFT_UP_SIGNS[:3]),
            world[:, [1, 0, 2]] * (1, 1, -1),
        ]
        level = rotated_to_ned(attitude, velocity * (1, 1, 0))
        abeam = rotated_to_ned(attitude, velocity[:, [1, 0, 2]] * (-1, 1, 0))
        parts = np.hstack([level, abeam, world - level, *rivals])
        level_m, abeam_m, heave_m, *rivals_m = running_integral(time_s, parts)[-1].reshape(-1, 3)
        self._spin_rps += float(np.nan_to_num(states[:, ANGULAR][:, 2].mean()))
        turns = np.radians(_TURNS_DEG)[:, None]
        turned_m = np.cos(turns) * level_m + np.sin(turns) * abeam_m + heave_m
        return states[-1, POSITION] - states[0, POSITION], np.vstack([turned_m, *rivals_m])

    def _judge(self, misses: Array) -> Standing:
        turned, rivals = np.split(misses, [len(_TURNS_DEG)])
        turn_deg, flyable = _TURNS_DEG[turned.argmin()], np.abs(_TURNS_DEG) <= _FLYABLE_TURN_DEG
        is_alike = abs(turned.min() - rivals.min()) < _FITS / 2
        standing = self._weigh(turned[flyable].min(), rivals, _VELOCITY_MISTAKES)
        if standing is Standing.MISTAKEN:
            self.mistake += f" A DVL that is turned {abs(turn_deg)}° looks the same." * int(
                is_alike
            )
            return standing
        # In a steady spin, a velocity that comes late looks turned.
        lagging_deg = math.degrees(_LATEST_S * abs(self._spin_rps) / self._count)
        is_turned = turned.min() < _FITS and abs(turn_deg) >= LEAST_TURN_DEG + lagging_deg
        if is_turned and self._count >= _TO_NAME_A_TURN and self.turn_deg is None:
            self.turn_deg, self.is_like_frame_error = float(turn_deg), bool(is_alike)
        is_early = standing is Standing.BORNE_OUT and self._count < _TO_CLEAR_A_TURN
        return Standing.OPEN if is_early else standing


class RatesCheck(_Stretches):
    _longest_s = 3.0  # a turn that is slower could be matched by the gyro's bias

    def _is_telling(self, first: Array, last: Array) -> bool:
        return bool(abs(first[ATTITUDE] @ last[ATTITUDE]) < math.cos(_STRETCH_RAD / 2))

    def _read(self, time_s: Array, states: Array) -> tuple[Array, Array]:
        steps_rad = turns_rad(states[:, ATTITUDE])
        steps_rad[np.abs(steps_rad) > _SMALL_TURN_RAD] = math.nan
        turn_rad = running_integral(time_s, states[:, ANGULAR])[-1]
        rivals = turn_rad * LEFT_UP_SIGNS[3:], np.degrees(turn_rad), np.radians(turn_rad)
        return steps_rad.sum(axis=0), np.array([turn_rad, *rivals])

    def _judge(self, misses: Array) -> Standing:
        return self._weigh(misses[0], misses[1:], _RATE_MISTAKES)
