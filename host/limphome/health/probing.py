"""Small thrusts that tell one explanation from another."""

from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.health.estimator import IDLE_SHARE
from limphome.model.dynamics import Dynamics

MOST_SHARE = 0.5  # of a thruster's full force
_LEAST_SHARE = 1.5 * IDLE_SHARE
_STIR = np.repeat([0.15, 0.25], 3)  # m/s and rad/s: the most that one beat should change
_SHOWS = np.repeat([0.06, 0.07], 3)  # and the least
_BEAT_S = (0.35, 3.0)
# With two levels alone, a steady force and a pair of gains would look the same.
_PATTERN = (1.0, 0.0, -1.0, 1.0, -1.0, 1.0, -1.0)


def beats_s(dynamics: Dynamics) -> Array:
    """Long enough to outlast each thruster's lag, and for a feeble one to show in the motion."""
    full_n, axes = np.maximum(dynamics.force_high_n, -dynamics.force_low_n), list(dynamics.axes)
    levers = np.abs(dynamics.wrench_per_n[axes]) + 1e-12
    showing_ns = ((dynamics.mass.diagonal() * _SHOWS)[axes, None] / levers).min(axis=0)
    beat_s = np.maximum(3.5 * dynamics.lag_s, showing_ns / (MOST_SHARE * full_n))
    return np.asarray(beat_s.clip(*_BEAT_S))


class Prober:
    """Drives each thruster that it is given back and forth, each to its own beat."""

    def __init__(self, dynamics: Dynamics) -> None:
        full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
        axes, masses = list(dynamics.axes), dynamics.mass.diagonal()
        levers = np.abs(dynamics.wrench_per_n[axes]) + 1e-12
        self._beat_s = beats_s(dynamics)
        stirring = (
            masses * _STIR / self._beat_s.max()
            + dynamics.linear_drag.diagonal() * _STIR
            + dynamics.quadratic_drag.diagonal() * _STIR**2
        )
        gentle_n = (stirring[axes, None] / levers).min(axis=0)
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
