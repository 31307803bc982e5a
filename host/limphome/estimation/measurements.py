"""What the sensors saw, and when. Times are on the host's clock."""

from collections.abc import Sequence
from typing import NamedTuple

from limphome.arrays import Array


class NavSample(NamedTuple):
    """One report from the vehicle's navigation. A depth sensor alone gives its third value."""

    time_s: float  # when it was true, as far as the source says
    # As in model.state, with velocity over ground. NaN marks a part that was not measured.
    state: Array
    # One sigma of position, attitude, velocity and rates, if the source knows; else it is learned.
    sigma: Array | None = None


class ImuSample(NamedTuple):
    """In forward-right-down body axes, with whatever bias the sensors have."""

    time_s: float
    gyro_rps: Array
    accel_mps2: Array  # specific force: level and at rest, (0, 0, -g)


class Measurements(NamedTuple):
    """All that has arrived since the last cycle, oldest first."""

    nav: Sequence[NavSample] = ()
    imu: Sequence[ImuSample] = ()
