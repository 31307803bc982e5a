"""The seam between the bench and whatever moves the vehicle."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from limphome.arrays import Array

# A ride is what the sensors are carried through: a row for each moment, with these columns.
TIME, STATE = 0, 1
SPECIFIC_FORCE, ANGULAR_ACCELERATION = 14, 17  # at the origin, in body axes
WAVE_HEAD = 20  # what waves add to the depth that pressure shows, in metres
EFFORT = 21  # the motors' current, as a share of the most that they draw in practice
RIDE_COLUMNS = 22

Telemetry = list[tuple[float, float, float] | None]


class Plant(ABC):
    """Sees only the commands decoded from the board's pins. A step makes its arrays anew."""

    time_s: float
    state: Array  # over ground
    force_n: Array  # each thruster's mean over the last step
    fault_effect_n: Array  # how much faults changed the steady thrust in that step

    @abstractmethod
    def step(self, commands: Sequence[float], duration_s: float) -> Array:
        """Returns the ride. It ends at `time_s`."""

    @abstractmethod
    def ride_now(self) -> Array:
        """The present alone."""

    @abstractmethod
    def telemetry(self) -> Telemetry:
        """Each ESC's rpm, current and voltage; None if it is silent."""
