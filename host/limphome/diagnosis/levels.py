"""Makes room for a test: the demands nearest the controller's that keep members at their levels."""

from collections.abc import Sequence
from typing import NamedTuple

import daqp
import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.service import Service
from limphome.model.dynamics import Dynamics

_AXIS_WEIGHTS = np.array([1.0, 1.0, 1.0, 2.0, 2.0, 1.0])  # staying level comes first
_THRIFT = 0.02  # what it would take large thrusts to cancel is left to the controller


class Member(NamedTuple):
    thruster: int
    side: int  # +1 forward, -1 in reverse
    swing_n: float  # either side of the level
    least_n: float  # the level's bounds
    most_n: float


class Levels:
    def __init__(self, dynamics: Dynamics, service: Service, members: Sequence[Member]) -> None:
        axes = list(dynamics.axes)
        columns = (
            dynamics.wrench_per_n[axes]
            * (_AXIS_WEIGHTS / np.sqrt(dynamics.mass.diagonal()))[axes, None]
        )
        thrift = _THRIFT * np.diag((columns**2).sum(axis=0) + 1e-12)
        gains = np.where(service.forward_gain != 0, service.forward_gain, service.reverse_gain)
        self._low_n = dynamics.force_low_n * (service.reverse_gain != 0)
        self._high_n = dynamics.force_high_n * (service.forward_gain != 0)
        for member in members:
            ends_n = sorted((member.side * member.least_n, member.side * member.most_n))
            self._low_n[member.thruster], self._high_n[member.thruster] = ends_n
            gains[member.thruster] = service[member.side < 0][member.thruster]
        self._hessian = (columns * gains).T @ (columns * gains) + thrift
        self._no_rows = np.zeros((0, len(gains)))

    def nearest(self, wanted_n: Array) -> Array:
        """They give as nearly the same wrench as they can."""
        demand_n, _, status, _ = daqp.solve(
            self._hessian, -self._hessian @ wanted_n, self._no_rows, self._high_n, self._low_n
        )
        return np.asarray(
            np.minimum(np.maximum(demand_n if status > 0 else wanted_n, self._low_n), self._high_n)
        )
