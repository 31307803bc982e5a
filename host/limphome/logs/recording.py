"""What every reader gives: how the vehicle moved, and what its thrusters were told."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limphome.arrays import Array, Indices
from limphome.model.vehicle import Vehicle


@dataclass(frozen=True, eq=False)
class Recording:
    """All kinds of time rise, in seconds from the start of the log."""

    name: str
    nav_time_s: Array
    states: Array  # (samples, 13) as in model.state, over ground; NaN where not measured
    command_time_s: Array  # a row holds from its time until the next
    # (rows, thrusters), from -1 to +1, positive along the thruster's direction. Where a log gives
    # more force than the curve has, it is the multiple of full force.
    commands: Array
    armings_s: tuple[float, ...] = ()
    first_diagnosis_s: float = np.inf  # if the log itself reports a fault
    notes: tuple[str, ...] = ()  # what the user should know of how it was read
    imu_time_s: Array = field(default_factory=lambda: np.empty(0))
    # (samples, 6): gyro in rad/s, then specific force in m/s², forward-right-down.
    imu: Array = field(default_factory=lambda: np.empty((0, 6)))
    disarmings_s: tuple[float, ...] = ()  # -inf if the log began disarmed

    @property
    def duration_s(self) -> float:
        return float(self.nav_time_s[-1] - self.nav_time_s[0])

    def demands_n(self, vehicle: Vehicle) -> Array:
        """The steady force of each row of commands."""
        return vehicle.curves.force_n(self.commands) * np.maximum(np.abs(self.commands), 1.0)

    def armed_at(self, time_s: ArrayLike) -> NDArray[np.bool_]:
        """True unless the log says that the vehicle was disarmed then."""
        armed_s, disarmed_s = (
            np.r_[-np.inf, times_s][np.searchsorted(times_s, time_s, "right")]
            for times_s in (self.armings_s, self.disarmings_s)
        )
        began_disarmed = -np.inf in self.disarmings_s
        return np.asarray(armed_s > disarmed_s if began_disarmed else armed_s >= disarmed_s)


def armings_and_disarmings_s(
    time_s: Array, armed: NDArray[np.bool_]
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """From reports of the state, of which the first is taken to hold since the log began."""
    steps = np.diff(armed.astype(int), prepend=armed[:1])
    before_s = [-np.inf] * int((~armed[:1]).sum())
    return tuple(time_s[steps > 0].tolist()), (*before_s, *time_s[steps < 0].tolist())


def newer_than_all_before(time_s: Array) -> Indices:
    """The places of the rows that are neither repeats nor late arrivals."""
    return np.flatnonzero(time_s > np.maximum.accumulate(np.r_[-np.inf, time_s[:-1]]))


def commands_from_pulses(vehicle: Vehicle, pulses_us: Array, inverted: Sequence[bool]) -> Array:
    """`inverted` tells how the log's pulses were wired, which may not be as the file has it."""
    commands = np.empty_like(pulses_us)
    for at, output in enumerate(vehicle.wiring.outputs):
        wired = replace(output, inverted=inverted[at])
        distinct_us, places = np.unique(pulses_us[:, at].round(1), return_inverse=True)
        commands[:, at] = np.array([wired.command_from_pulse_us(us) for us in distinct_us])[places]
    return commands
