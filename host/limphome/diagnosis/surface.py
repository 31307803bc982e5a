"""Which propellers are so near the surface that they may draw air. A boat's are built not to."""

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis import motion
from limphome.model.vehicle import Vehicle

_DRAWS_AIR_ABOVE_M, _ALOFT_M = 0.45, -1.5  # any higher, and depth does not count from the surface
_SAME_DEPTH_M = 0.03


class Surface:
    def __init__(self, vehicle: Vehicle) -> None:
        self._places_m = np.array([keys.position_m for keys in vehicle.file.thruster])
        self._has_one = vehicle.dynamics.is_submersible
        self._depths_m = np.full(len(self._places_m), np.nan)
        self.is_near = np.zeros(len(self._places_m), np.bool_)

    def observe(self, values: Array) -> None:
        if self._has_one:
            down = values[motion.DOWN : motion.DEPTH]
            self._depths_m = values[motion.DEPTH] + self._places_m @ down
            self.is_near = (self._depths_m < _DRAWS_AIR_ABOVE_M) & (self._depths_m > _ALOFT_M)

    def vouches(self, witness: int, index: int) -> bool:
        """One that pushes shows that another is in the water, unless that one is higher."""
        is_no_deeper = self._depths_m[witness] <= self._depths_m[index] + _SAME_DEPTH_M
        return bool(is_no_deeper or not self.is_near[index])
