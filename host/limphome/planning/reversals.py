"""Spares sensorless motors the reversals that would achieve nothing.

Such a motor stands for a tenth of a second or more each time that it turns about. So a small
demand the other way leaves it ticking over, until the impulse that is owed would move the hull.
"""

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.model.vehicle import Vehicle
from limphome.planning.pilot import CYCLE_S

_NOTICEABLE = np.repeat([0.007, 0.05], 3)  # m/s and rad/s
_DRAGS_FOR_S = 0.25
_TICK_OVER = 0.002  # of full force

# Rows of the table, which has a column for each thruster.
_WORTH_NS, _TICK_OVER_N, _WAY, _OWED_NS = range(4)


class Reversals:
    def __init__(self, vehicle: Vehicle) -> None:
        dynamics, axes = vehicle.dynamics, list(vehicle.dynamics.axes)
        inertia = dynamics.mass.diagonal() + _DRAGS_FOR_S * dynamics.linear_drag.diagonal()
        levers = np.abs(dynamics.wrench_per_n[axes]) + 1e-12
        self._table = np.zeros((4, len(dynamics.lag_s)))
        if dynamics.in_fluid:
            self._table[_WORTH_NS] = ((inertia * _NOTICEABLE)[axes, None] / levers).min(axis=0)
        self._table[_TICK_OVER_N] = _TICK_OVER * dynamics.force_high_n

    def spared(self, demand_n: Array) -> Array:
        """Call it once a cycle."""
        return _spared(self._table, demand_n)


@compiled
def _spared(table: Array, demand_n: Array) -> Array:
    spared_n = demand_n.copy()
    for at, wanted_n in enumerate(demand_n):
        owed_ns = max(table[_OWED_NS, at] - table[_WAY, at] * wanted_n * CYCLE_S, 0.0)
        if wanted_n * table[_WAY, at] >= 0.0:
            table[_WAY, at], table[_OWED_NS, at] = np.sign(wanted_n), owed_ns
        elif owed_ns < table[_WORTH_NS, at]:
            table[_OWED_NS, at] = owed_ns
            spared_n[at] = table[_WAY, at] * table[_TICK_OVER_N, at]
        else:
            table[_WAY, at], table[_OWED_NS, at] = np.sign(wanted_n), 0.0
    return spared_n
