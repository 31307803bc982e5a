"""What is assumed of a vehicle before it has moved. All of it scales with its file."""

from dataclasses import dataclass

import numpy as np

from limphome.arrays import Array
from limphome.health import gate
from limphome.health import prediction as at
from limphome.model import scales
from limphome.model.vehicle import Vehicle

FILE_ERROR = 0.17  # one sigma of a figure that may be 30% off
_ROUGH_DOUBT = 0.4  # the share of the doubt in a fitted file's figures that is kept
_CURRENT_MPS = np.array([0.15, 0.15, 0.02])
_QUIET_PUSH = 0.0015  # unexplained wrench over a second, as a share of the axis's thrust


@dataclass(frozen=True, eq=False)
class Prior:
    mean: Array
    sigma: Array
    drift_per_root_s: Array
    low: Array  # bounds that keep the estimate physical
    high: Array
    wrench_scale: Array  # a large wrench for this vehicle, on each axis
    quiet_push: Array  # the least unexplained wrench that is assumed, in N√s and N m√s
    start_push: Array
    full_force_n: Array


def prior_of(vehicle: Vehicle) -> Prior:
    dynamics, body = vehicle.dynamics, vehicle.file.body
    full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
    size = at.THRUSTERS + 3 * len(full_n)
    moves = np.isin(range(6), dynamics.axes)
    gross = scales.gross_wrench(dynamics).max(axis=0)
    wrench_scale = moves * np.maximum(gross, full_n.max() * np.repeat([0.5, 0.05], 3))
    mean, sigma, drift = np.zeros((3, size))
    low, high = np.full(size, -np.inf), np.full(size, np.inf)

    def put(
        first: int, count: int, sd: Array | float, wander: Array | float = 0.0, *bounds: float
    ) -> None:
        span = slice(first, first + count)
        sigma[span], drift[span] = sd, wander
        if bounds:
            low[span], high[span] = bounds

    masses = dynamics.mass.diagonal()
    # Weighing gives the rigid mass; inertia and added mass are estimates.
    estimated = np.r_[np.diag(body.added_mass)[:3] / masses[:3] + 0.05, np.ones(3)]
    slack = np.linalg.eigvalsh(dynamics.mass / np.sqrt(np.outer(masses, masses))).min()
    put(at.LATENCY, 1, 0.02, 2e-4, -0.1, 0.5)
    put(at.MASS, 6, FILE_ERROR * estimated * moves, 1e-4, -0.7 * slack, 3.0)
    put(at.LINEAR_DRAG, 12, 1.3 * FILE_ERROR, 5e-4, -0.9, 5.0)
    if dynamics.in_fluid:
        put(at.CURRENT, 3, _CURRENT_MPS * moves[:3], 0.01 * _CURRENT_MPS * moves[:3], -3.0, 3.0)
    if vehicle.file.gravity_mps2 and not dynamics.planar:
        weight_n = body.mass_kg * vehicle.file.gravity_mps2
        put(at.NET_WEIGHT, 1, 0.005 * weight_n, 1e-5 * weight_n)
        put(at.RIGHTING, 3, 0.05 * np.linalg.norm(dynamics.righting_nm) + 1e-3 * weight_n)
    put(at.SUPPLY, 1, 0.05, 0.004, 0.0, 2.0)
    put(at.THRUSTERS, 3 * len(full_n), np.tile([FILE_ERROR, FILE_ERROR, 0.0], len(full_n)))
    drift[at.THRUSTERS :] = np.tile([5e-4, 5e-4, 0.0], len(full_n))
    mean[at.SUPPLY] = 1.0
    mean[at.THRUSTERS :] = np.tile([1.0, 1.0, 0.0], len(full_n))

    quiet_push = _QUIET_PUSH * wrench_scale
    start_push = np.maximum(quiet_push, moves * np.array(body.unexplained_wrench))
    put(at.PUSH, 6, 2 * start_push)
    # A file that states a large unexplained wrench was fitted in just such conditions. The filter,
    # which takes disturbances for white, would learn worse figures, and take faults into them.
    doubt = 1.0 - (1.0 - _ROUGH_DOUBT) * gate.roughness(start_push, quiet_push)
    sigma[at.MASS : at.NET_WEIGHT] *= doubt
    sigma[at.THRUSTERS :] *= doubt
    return Prior(mean, sigma, drift, low, high, wrench_scale, quiet_push, start_push, full_n)
