"""Keeps a mistake in navigation's axes from being told as faults of thrusters."""

from collections.abc import Sequence

from limphome.board.status import BoardStatus
from limphome.daemon.checks.frames import FrameCheck
from limphome.estimation.measurements import ImuSample, Measurements, NavSample
from limphome.events import Event
from limphome.model.vehicle import Vehicle

_LONGEST_HOLD_S = 8.0  # by then wrong axes have shown
_CAVEAT = (
    "That verdict may be wrong: the motion also fits a mistake in navigation's axes. "
    "Check navigation.frame, and run `limphome doctor --pulse`."
)


class Vetting:
    def __init__(self, vehicle: Vehicle) -> None:
        self.frames = FrameCheck(vehicle)
        self._names = vehicle.thruster_names
        self._held: list[Event] = []

    def vet(
        self,
        time_s: float,
        samples: Sequence[NavSample],
        board: BoardStatus,
        events: list[Event],
        imu: Sequence[ImuSample] = (),
    ) -> list[Event]:
        """The events that may be told now. A verdict waits only while the axes are in doubt."""
        frames = self.frames
        if frames.is_over and not (frames.error or self._held):
            return events
        known = frames.error, frames.mounting
        frames.observe(time_s, Measurements(samples, imu), board.applied)
        self._held += [event for event in events if event.topic == "diagnosis"]
        told = [event for event in events if event.topic != "diagnosis"]
        news = (text for text in (frames.error, frames.mounting) if text not in known and text)
        told += [Event(time_s, "navigation", text) for text in news]
        if frames.error:
            self._held.clear()
        if not self._held:
            return told
        if board.armed and frames.is_in_doubt and time_s < self._held[0].time_s + _LONGEST_HOLD_S:
            return told
        released, self._held = self._held, []
        return released + [Event(time_s, "navigation", _CAVEAT)] * frames.is_in_doubt + told

    def states(self, states: tuple[str, ...]) -> tuple[str, ...]:
        """The thrusters' states, with no more in them than has been told."""
        if self.frames.error:
            return ("untested",) * len(states)
        if not (self._held and states):
            return states
        held = {event.thruster for event in self._held}
        pairs = zip(self._names, states, strict=True)
        return tuple("suspect" if name in held else state for name, state in pairs)
