"""A thruster that is driven hard and makes no way. Its demand no longer changes, so passive
evidence is blind to it; and a test, which only eases it, costs nothing."""

import numpy as np

from limphome.arrays import Array
from limphome.model.dynamics import Dynamics

_HARD_SHARE, _NO_WAY_MPS = 0.55, 0.08  # of its full force that way; along its own axis
_LASTS_S, _TESTED_EVERY_S = 2.0, 8.0


class Straining:
    def __init__(self, dynamics: Dynamics) -> None:
        self._dynamics = dynamics
        self._strained_s = np.zeros(len(dynamics.force_high_n))

    def observe(
        self, demand_n: Array, velocity: Array, untested_s: Array, elapsed_s: float
    ) -> list[int]:
        """Those that are due a test, the longest strained first."""
        dynamics = self._dynamics
        is_hard = demand_n > _HARD_SHARE * dynamics.force_high_n
        is_hard |= demand_n < _HARD_SHARE * dynamics.force_low_n - 1e-9
        is_hard &= np.sign(demand_n) * (velocity @ dynamics.wrench_per_n) < _NO_WAY_MPS
        self._strained_s = (self._strained_s + elapsed_s) * is_hard * dynamics.in_fluid
        is_due = (self._strained_s >= _LASTS_S) & (untested_s > _TESTED_EVERY_S)
        return [int(at) for at in np.argsort(-self._strained_s) if is_due[at]]
