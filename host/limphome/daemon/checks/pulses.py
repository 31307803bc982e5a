"""Pulses each thruster in turn, and names wiring mistakes from the motion that follows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from limphome.arrays import Array
from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.daemon.checks.response import LEFT_UP_SIGNS, Response
from limphome.estimation.measurements import Measurements
from limphome.events import Event
from limphome.model.vehicle import Vehicle

_PULSE_S = 0.6
# Out and back twice, which leaves the vehicle about where it was; a rest before and after.
_PATTERN = (0, 1, -1, -1, 1, -1, 1, 1, -1, 0)
_TURN_S = _PULSE_S * len(_PATTERN)
_MOST_SHARE, _MOST_SPEED = 0.5, np.repeat([0.2, 0.8], 3)  # m/s and rad/s
_BLIND_AFTER_S = 1.0
_DELAYS_S = (0.0, 0.1, 0.2, 0.3)
_LEAST_GAIN, _LEAST_COSINE = 0.25, 0.8
_MOST_DOUBT = 0.5  # an overestimate: the noise of neighbouring windows partly cancels
_AS_FILED_BONUS = 0.02  # between thrusters that push alike, the file is believed
_FRAME_ERROR = (
    "Frame error: navigation's sway, heave and yaw all have the wrong sign, as when east-north-up "
    "and north-east-down are confused. The thrusters are not to blame. Change navigation.frame."
)
_TOO_NOISY = (
    "The pulses were lost in navigation's noise, or in other motion, so nothing can be said. "
    "Try again where it is calm, or check each channel by eye."
)
_OR_THE_FRAME = "But first check navigation.frame: on this vehicle, a wrong one looks the same."


class Mistake(NamedTuple):
    kind: str  # frame, reversed, swapped, moved or unclear
    thrusters: tuple[str, ...]
    text: str


class PulseTest:
    """It steers in the autopilot's place, and starts when the board is armed."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._vehicle, body = vehicle, vehicle.dynamics
        self._count = len(vehicle.thruster_names)
        self.lasts_s = self._count * _TURN_S
        self._response = Response(body, most_windows=round(10 * self.lasts_s))
        resistance = body.mass.diagonal() / _PULSE_S + body.linear_drag.diagonal()
        speed_per_n = np.abs(body.wrench_per_n.T) / resistance
        gentle_n = 1.0 / (speed_per_n / _MOST_SPEED).max(axis=1)
        is_one_way = body.force_low_n == 0
        gentle_n[is_one_way] /= 2  # nothing undoes its pushes, so they add up
        self._pulse_n = np.minimum(
            np.where(is_one_way, 1.0, _MOST_SHARE) * body.force_high_n, gentle_n
        )
        self._started_s: float | None = None
        self._sample_s = -np.inf
        self._turn = -1
        self.is_over = False
        self.failure = ""

    def step(
        self,
        time_s: float,
        measured: Measurements,
        board: BoardStatus,
        in_time: Callable[[], bool],
    ) -> Decision:
        force_n, events = np.zeros(self._count), []
        self._response.applied(time_s, self._vehicle.curves.force_n(board.applied))
        for sample in measured.nav[-1:]:
            self._response.observe(sample)
            if np.isfinite(sample.state[3:]).all():
                self._sample_s = sample.time_s
        if self._started_s is None and board.armed:
            self._started_s = time_s
        if self._started_s is not None and not self.is_over:
            turn, within_s = divmod(time_s - self._started_s, _TURN_S)
            if not board.armed:
                self.failure = board.reason
            elif time_s - max(self._sample_s, self._started_s) > _BLIND_AFTER_S:
                self.failure = "Navigation gave no velocity and rates for a second. Check it."
            self.is_over = bool(self.failure) or turn >= self._count
            if not self.is_over:
                at = int(turn)
                force_n[at] = self._pulse_n[at] * _PATTERN[int(within_s / _PULSE_S)]
                if at != self._turn:
                    self._turn, name = at, self._vehicle.thruster_names[at]
                    events.append(Event(time_s, "probe", f"Pulsing {name}."))
        return Decision(self._vehicle.curves.command(force_n), "pulsing", events, self.is_over)

    def mistakes(self) -> list[Mistake]:
        """By whichever frame needs fewer mistakes to explain the motion."""
        fits = (self._fit(delay_s) for delay_s in _DELAYS_S)
        doubt, seen = min(fits, key=lambda fit: fit[0])
        if doubt > _MOST_DOUBT:
            return [Mistake("unclear", (), _TOO_NOISY)]
        as_declared = self._match(seen)
        mirrored = self._match(seen * LEFT_UP_SIGNS[:, None])

        def blamed(mistakes: list[Mistake]) -> int:
            return sum(len(each.thrusters) for each in mistakes)

        if blamed(mirrored) + 2 < blamed(as_declared):
            return [Mistake("frame", (), _FRAME_ERROR), *mirrored]
        if as_declared and not mirrored:  # as on a boat with two propellers
            return [each._replace(text=f"{each.text} {_OR_THE_FRAME}") for each in as_declared]
        return as_declared

    def _fit(self, delay_s: float) -> tuple[float, Array]:
        """How unsure it is, as a share of a thruster's push; and each one's wrench per newton."""
        assert self._started_s is not None
        start_s, (force_n,), seen = self._response.windows(np.array([delay_s]))
        turns = (start_s - self._started_s) // _TURN_S
        # Each turn has an offset of its own, for current and tether.
        causes = np.hstack([force_n, turns[:, None] == np.arange(self._count)])[turns >= 0]
        fitted = np.asarray(np.linalg.lstsq(causes, seen[turns >= 0])[0], dtype=np.float64)
        misfit = ((causes @ fitted - seen[turns >= 0]) ** 2).sum() / max(len(causes), 1)
        spread = np.linalg.pinv(causes.T @ causes).diagonal()[: self._count]
        doubts = np.sqrt(misfit * spread) / np.linalg.norm(self._response.columns, axis=0)
        return float(doubts.max()), fitted[: self._count].T

    def _match(self, seen: Array) -> list[Mistake]:
        expected, outputs = self._response.columns, self._vehicle.wiring.outputs
        sizes, seen_sizes = (np.linalg.norm(each, axis=0) + 1e-12 for each in (expected, seen))
        cosine = seen.T @ expected / np.outer(seen_sizes, sizes)
        has_moved = seen_sizes > _LEAST_GAIN * sizes.min()
        # Opposed thrusters look like each other reversed; one mistake is likelier than two.
        score = np.abs(cosine) + _AS_FILED_BONUS * (np.eye(self._count) + (cosine > 0))
        drives = linear_sum_assignment(score * has_moved[:, None], maximize=True)[1].tolist()
        mistakes = []
        for at, (output, driven) in enumerate(zip(outputs, drives, strict=True)):
            name, other = output.name, outputs[driven]
            if not has_moved[at] or abs(cosine[at, driven]) < _LEAST_COSINE:
                text = (
                    f"Channel {output.channel} ({name}) moved the vehicle as no thruster would. "
                    "Check its position_m and direction."
                    if has_moved[at]
                    else f"Channel {output.channel} ({name}) moved nothing. "
                    "Check its ESC, its cable and its propeller."
                )
                mistakes.append(Mistake("unclear", (name,), text))
                continue
            is_swap = drives[driven] == at and has_moved[driven]
            if at < driven and is_swap:
                text = (
                    f"{name} and {other.name} are swapped. Give {name} channel = {other.channel} "
                    f"and {other.name} channel = {output.channel}, and flash again."
                )
                mistakes.append(Mistake("swapped", (name, other.name), text))
            elif at != driven and not is_swap:
                text = (
                    f"Channel {output.channel} drives {other.name}, not {name}. "
                    f"Give {other.name} channel = {output.channel}, and flash again."
                )
                mistakes.append(Mistake("moved", (other.name,), text))
            if cosine[at, driven] < 0:
                text = (
                    f"{other.name} is reversed. "
                    f"Give it inverted = {str(not output.inverted).lower()}, and flash again."
                )
                mistakes.append(Mistake("reversed", (other.name,), text))
        return mistakes
