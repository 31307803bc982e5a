"""The current that thrusters draw, and keeping it within the vehicle's budget."""

from dataclasses import dataclass

import numpy as np

from limphome.arrays import Array

# Momentum theory gives 1.5. The T200's table lies between the two, so this errs on the safe side.
_EXPONENT = 1.3


@dataclass(frozen=True, eq=False)
class PowerBudget:
    most_a: float  # in all; infinite for none
    full_a: Array  # each thruster's at full force, either way
    force_low_n: Array
    force_high_n: Array

    def current_a(self, demand_n: Array) -> Array:
        full_n = np.where(demand_n < 0, -self.force_low_n, self.force_high_n)
        shares = np.minimum(np.abs(demand_n), full_n) / (full_n + 1e-300)
        return np.asarray(self.full_a * shares**_EXPONENT)

    def within(self, demand_n: Array) -> Array:
        """All are scaled alike, so the wrench keeps its direction."""
        if self.most_a == np.inf:
            return demand_n
        demand_n = demand_n.clip(self.force_low_n, self.force_high_n)
        total_a = float(self.current_a(demand_n).sum())
        return (
            demand_n
            if total_a <= self.most_a
            else demand_n * (self.most_a / total_a) ** (1 / _EXPONENT)
        )
