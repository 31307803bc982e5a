"""Small thrusts that tell one explanation from another."""

from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.model.dynamics import Dynamics

MOST_SHARE = 0.4  # of a thruster's full force
_LEAST_SHARE = 0.08  # enough to clear a dead band
_STIR = np.repeat([0.15, 0.25], 3)  # m/s and rad/s: the most that one beat should change
_BEAT_S = 0.35
# With two levels alone, a steady force and a pair of gains would look the same.
_PATTERN = (1.0, -1.0, 0.0, 1.0, -1.0, 1.0, -1.0)


class Prober:
    """Drives each thruster that it is given back and forth, each to its own beat."""

    def __init__(self, dynamics: Dynamics) -> None:
        self._beat_s = np.maximum(_BEAT_S, 3.5 * dynamics.lag_s)
        stirring = (
            dynamics.mass.diagonal() * _STIR / self._beat_s.max()
            + dynamics.linear_drag.diagonal() * _STIR
            + dynamics.quadratic_drag.diagonal() * _STIR**2
        )
        axes = list(dynamics.axes)
        gentle_n = (stirring[axes, None] / (np.abs(dynamics.wrench_per_n[axes]) + 1e-12)).min(
            axis=0
        )
        full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
        self.size_n = np.clip(gentle_n, _LEAST_SHARE * full_n, MOST_SHARE * full_n)
        self._running: dict[int, tuple[float, float]] = {}  # start time and first sign

    def demand_n(self, time_s: float, thrusters: Sequence[int], lately_n: Array) -> Array:
        """Each starts against the way that it has lately pushed, which is what is least known."""
        self._running = {
            at: self._running.get(at, (time_s, -1.0 if lately_n[at] > 0 else 1.0))
            for at in thrusters
        }
        demand_n = np.zeros(len(self.size_n))
        for rank, (at, (start_s, sign)) in enumerate(self._running.items()):
            beats = int((time_s - start_s) / (self._beat_s[at] * (1.0 - 0.23 * (rank % 3))))
            demand_n[at] = sign * _PATTERN[beats % len(_PATTERN)] * self.size_n[at]
        return demand_n
