"""One report from the vehicle's navigation."""

from typing import NamedTuple

from limphome.arrays import Array


class NavSample(NamedTuple):
    time_s: float  # when it was true, on the host's clock
    # As in model.state, with velocity over ground. NaN marks a part that was not measured.
    state: Array
    # One sigma of position, attitude, velocity and rates, if the source knows; else it is learned.
    sigma: Array | None = None
