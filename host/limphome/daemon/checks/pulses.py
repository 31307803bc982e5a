"""Pulses each thruster in turn, and names wiring mistakes from the motion that follows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.daemon.checks.matching import Match, match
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
_DELAYS_S = np.arange(0.0, 0.55, 0.1)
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
        seen, sigma = self._fit()
        declared, other = (match(self._response, s, sigma) for s in (seen, seen * LEFT_UP_SIGNS))
        if min(declared, other, key=lambda each: each.cost).is_drowned:
            return [Mistake("unclear", (), _TOO_NOISY)]
        as_declared, mirrored = self._named(declared), self._named(other)

        def blamed(mistakes: list[Mistake]) -> int:
            return sum(len(each.thrusters) for each in mistakes)

        if blamed(mirrored) + 2 < blamed(as_declared):
            return [Mistake("frame", (), _FRAME_ERROR), *mirrored]
        if as_declared and not mirrored:  # as on a boat with two propellers
            return [each._replace(text=f"{each.text} {_OR_THE_FRAME}") for each in as_declared]
        return as_declared

    def _fit(self) -> tuple[Array, Array]:
        """Each channel's wrench per newton, and its sigma. Velocity and rates have a delay each."""
        assert self._started_s is not None
        start_s, forces_n, seen = self._response.windows(_DELAYS_S)
        in_turn = ((start_s - self._started_s) // _TURN_S)[:, None] == np.arange(self._count)
        is_used = in_turn.any(axis=1)
        in_turn, seen, fits = in_turn[is_used], seen[is_used], []
        for force_n in forces_n[:, is_used]:
            causes = np.hstack([force_n, in_turn])  # each turn has an offset: current and tether
            inverse = np.linalg.pinv(causes)
            # Neighbours' errors may add up or cancel; what counts is their sum over a pulse.
            left = np.pad(causes @ (inverse @ seen) - seen, ((1, 1), (0, 0)))
            misfit = (left[:-2] + left[1:-1] + left[2:]) ** 2 / 3
            usual = misfit.sum(axis=0) / max(len(seen), 1)
            own = in_turn.T @ misfit / in_turn.sum(axis=0).clip(min=1)[:, None]  # a tug, perhaps
            spread = (inverse[: self._count] ** 2).sum(axis=1, keepdims=True)
            sigma = np.sqrt(np.maximum(own, usual) * spread)
            fits.append(((inverse @ seen)[: self._count], sigma, usual))
        parts = [
            [each[..., axes] for each in min(fits, key=lambda fit: fit[2][axes].sum())[:2]]
            for axes in (slice(3), slice(3, 6))
        ]
        wrenches, sigma = np.concatenate(parts, axis=-1)
        return wrenches, sigma

    def _named(self, found: Match) -> list[Mistake]:
        outputs, drives, has_moved = (
            self._vehicle.wiring.outputs,
            found.drives.tolist(),
            ~found.is_silent,
        )
        mistakes = []
        for at, (output, driven) in enumerate(zip(outputs, drives, strict=True)):
            name, other = output.name, outputs[driven]
            if not has_moved[at] or found.is_strange[at]:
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
            if found.signs[at] < 0:
                text = (
                    f"{other.name} is reversed. "
                    f"Give it inverted = {str(not output.inverted).lower()}, and flash again."
                )
                mistakes.append(Mistake("reversed", (other.name,), text))
        return mistakes
