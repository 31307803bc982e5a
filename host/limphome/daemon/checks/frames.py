"""Finds navigation whose axes are not what the configuration says.

Each check ends for good once the motion has borne the axes out, so that it cannot stop a dive.
"""

from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.daemon.checks.response import LEFT_UP_SIGNS, Response
from limphome.estimation.measurements import NavSample
from limphome.model.state import (
    ANGULAR,
    ATTITUDE,
    LINEAR,
    POSITION,
    rotated_to_ned,
)
from limphome.model.vehicle import Vehicle

MIRRORED = (
    "Frame error: the vehicle moves against its thrust, as it would if east-north-up and "
    "north-east-down were confused. Check navigation.frame; if that is right, check the wiring "
    "with `limphome doctor --pulse`."
)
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
_SPAN_S, _LONGEST_SPAN_S = 1.0, 2.0
_TELLING_M, _TELLING_RAD, _SMALL_TURN_RAD = 0.12, 0.1, 1.5
_VOTES_TO_BLAME, _VOTES_TO_CLEAR = 4, 8
_MIRRORED_AXES = [1, 2, 5]  # pitch is too, but mostly follows the righting moment
_CLEAR_SIGMAS = 5.0


class _Ballot:
    """Between the reading that was declared, and several mistaken ones."""

    def __init__(self, mistakes: Sequence[str], telling: float) -> None:
        self._mistakes, self._telling = mistakes, telling
        self._tellings, self._against, self._for = np.zeros((3, len(mistakes)))

    @property
    def is_clear(self) -> bool:
        return bool((self._for >= _VOTES_TO_CLEAR).all())

    @property
    def leans_against(self) -> bool:
        return bool((self._against > self._for).any())

    def vote(self, seen: Array, declared: Array, rivals: Array) -> str:
        """Returns the mistake, if one has now won."""
        tells = np.linalg.norm(rivals - declared, axis=1) > self._telling
        miss, misses = np.linalg.norm(seen - declared), np.linalg.norm(seen - rivals, axis=1)
        self._tellings += tells
        self._against += tells & (misses < 0.4 * miss)
        self._for += tells & (miss < 0.4 * misses)
        wins = (self._against >= _VOTES_TO_BLAME) & (self._against > 0.7 * self._tellings)
        wins &= self._for < _VOTES_TO_CLEAR
        return self._mistakes[int(np.where(wins, misses, np.inf).argmin())] if wins.any() else ""


class FrameCheck:
    def __init__(self, vehicle: Vehicle) -> None:
        self.error = ""
        self.follows_thrust = False  # whether it has been seen to
        self._curves = vehicle.curves
        self._response = Response(vehicle.dynamics, most_windows=50)
        self._least_n = 0.05 * float(vehicle.dynamics.force_high_n.max())
        pushed = np.abs(self._response.columns[_MIRRORED_AXES]).max(axis=1) > 0.05
        self._axes_needed = min(2, int(pushed.sum()))  # a boat with two propellers has only yaw
        self._looks_mirrored = False
        self._velocity = _Ballot(_VELOCITY_MISTAKES, _TELLING_M)
        self._rates = _Ballot(_RATE_MISTAKES, _TELLING_RAD)
        self._span: list[NavSample] = []

    @property
    def is_in_doubt(self) -> bool:
        return self._velocity.leans_against or self._rates.leans_against

    def conclude(self) -> None:
        """Thrust is ending, so no more evidence will come: go by what there is."""
        if self._looks_mirrored and not self.follows_thrust:
            self.error = self.error or MIRRORED

    def observe(
        self, time_s: float, samples: Sequence[NavSample], applied: Sequence[float]
    ) -> None:
        if self.error:
            return
        if not self.follows_thrust:
            self._response.applied(time_s, self._curves.force_n(applied))
            if samples and self._response.observe(samples[-1]) and any(applied):
                self._compare_with_thrust()
        if samples and not (self._velocity.is_clear and self._rates.is_clear):
            self._span.append(samples[-1])
            if (span_s := samples[-1].time_s - self._span[0].time_s) >= _SPAN_S:
                span, self._span = self._span, [samples[-1]]
                if span_s < _LONGEST_SPAN_S:
                    self.error = self.error or self._compare_with_pose(span)

    def _compare_with_pose(self, span: Sequence[NavSample]) -> str:
        """Velocity and rates must add up to the change in pose. NaN casts no vote."""
        time_s = np.array([sample.time_s for sample in span])
        states = np.array([sample.state for sample in span])
        attitude, velocity = states[:, ATTITUDE], states[:, LINEAR]
        world = rotated_to_ned(attitude, velocity)
        readings = [
            world,
            velocity,
            rotated_to_ned(attitude, world),
            rotated_to_ned(attitude, velocity * LEFT_UP_SIGNS[:3]),
            world[:, [1, 0, 2]] * (1, 1, -1),
        ]
        moves_m = np.asarray(np.trapezoid(readings, time_s, axis=1))
        moved_m = states[-1, POSITION] - states[0, POSITION]
        if mistake := self._velocity.vote(moved_m, moves_m[0], moves_m[1:]):
            return mistake
        steps_rad = _turns_rad(attitude)
        if np.abs(steps_rad).max() > _SMALL_TURN_RAD:
            return ""
        turn_rad = np.asarray(np.trapezoid(states[:, ANGULAR], time_s, axis=0))
        rivals = np.array(
            [turn_rad * LEFT_UP_SIGNS[3:], np.degrees(turn_rad), np.radians(turn_rad)]
        )
        seen_rad = steps_rad.sum(axis=0)
        if np.linalg.norm(seen_rad) < _TELLING_RAD:  # at rest, any rate made smaller would fit
            return ""
        return self._rates.vote(seen_rad, turn_rad, rivals)

    def _compare_with_thrust(self) -> None:
        """East-north-up odometry is consistent in itself. Only thrust shows it up."""
        _, force_n, seen = self._response.windows()
        if len(seen) < 6:
            return
        force_n, seen = force_n - force_n.mean(axis=0), seen - seen.mean(axis=0)
        columns = self._response.columns
        expected = force_n @ columns.T
        energy = (expected**2).sum(axis=0) + 1e-12
        gain = (expected * seen).sum(axis=0) / energy
        sigma = np.sqrt(((seen - gain * expected) ** 2).mean(axis=0) / energy)
        is_clear = (np.abs(gain) > np.maximum(0.3, _CLEAR_SIGMAS * sigma)) & (np.abs(gain) < 3.0)
        is_clear &= np.abs(expected).max(axis=0) > self._least_n
        signs = (np.sign(gain) * is_clear)[_MIRRORED_AXES]
        if (signs > 0).any():
            self.follows_thrust = True
        elif signs.any():
            one_reversed = expected - 2 * force_n.T[:, :, None] * columns.T[:, None, :]
            best_rival = ((seen - one_reversed) ** 2).sum(axis=(1, 2)).min()
            self._looks_mirrored = ((seen * LEFT_UP_SIGNS - expected) ** 2).sum() < 0.5 * best_rival
            if np.count_nonzero(signs) >= self._axes_needed:
                self.conclude()


def _turns_rad(attitude: Array) -> Array:
    """From each attitude to the next, in body axes; good for small turns."""
    before, after = attitude[:-1], attitude[1:]
    half = before[:, :1] * after[:, 1:] - after[:, :1] * before[:, 1:]
    half -= np.cross(before[:, 1:], after[:, 1:])
    return np.asarray(2 * half * np.sign((before * after).sum(axis=1, keepdims=True)))
