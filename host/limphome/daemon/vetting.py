"""Keeps a mistake in navigation's axes from being told as faults of thrusters."""

from collections.abc import Sequence

from limphome.board.status import BoardStatus
from limphome.daemon.checks.frames import FrameCheck
from limphome.events import Event
from limphome.health.navigation import NavSample
from limphome.model.vehicle import Vehicle

_DOUBTS_FOR_S = 8.0  # from the first thrust; wrong axes have shown by then


class Vetting:
    def __init__(self, vehicle: Vehicle) -> None:
        self.frames = FrameCheck(vehicle)
        self._first_thrust_s: float | None = None
        self._held: list[Event] = []

    def vet(
        self, time_s: float, samples: Sequence[NavSample], board: BoardStatus, events: list[Event]
    ) -> list[Event]:
        """The events that may be told now. An early verdict waits until the axes are borne out."""
        had_error = bool(self.frames.error)
        self.frames.observe(time_s, samples, board.applied)
        if self._first_thrust_s is None and any(board.applied):
            self._first_thrust_s = time_s
        self._held += [event for event in events if event.topic == "diagnosis"]
        told = [event for event in events if event.topic != "diagnosis"]
        if self.frames.error:
            self._held.clear()
            return told + [Event(time_s, "navigation", self.frames.error)] * (not had_error)
        is_early = (
            self._first_thrust_s is not None and time_s < self._first_thrust_s + _DOUBTS_FOR_S
        )
        if is_early and board.armed and not self.frames.follows_thrust:
            return told
        released, self._held = self._held, []
        return released + told
