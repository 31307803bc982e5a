"""What is assumed of a vehicle before it has moved. All of it scales with its file."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limphome.arrays import Array
from limphome.estimation import gate, kalman
from limphome.estimation import prediction as layout
from limphome.estimation.swell import new_swell
from limphome.model import scales
from limphome.model.vehicle import Vehicle

_FILE_ERROR = 0.15  # one sigma of a figure that may be 30% off
_CURRENT_MPS = np.array([0.15, 0.15, 0.02])
_DRAG_ERROR = 0.22
_SWELL_MPS = 0.04
_DVL_OFFSET_M = 0.03  # for a hull of 1 kg
# The unexplained wrench over a second, as a share of the axis's thrust: the least, and at first.
_UNEXPLAINED_IN_WATER, _UNEXPLAINED_IN_AIR = (0.004, 0.015), (0.0015, 0.003)
# Smooth navigation scatters little, and is wrong all the same. As shares of the typical sigma.
_LEAST_SIGMA_IN_WATER, _LEAST_SIGMA_IN_AIR = 0.7, 0.05
_COMPASS_RAD, _COMPASS_LASTS_S = math.radians(2.0), 10.0
_DISTURBANCE_LASTS_S = 100.0
_EDDY_LASTS_S = 20.0  # a level force in water; one that lasts longer is the current's
_DISTURBANCE_WANDERS_IN_S = np.repeat([2.5, 1.2], 3)


@dataclass(frozen=True, eq=False)
class Prior:
    table: Array  # as `kalman` reads it
    noise: Array  # as `gate` does
    swell: Array
    full_force_n: Array

    def expect_gains(self, thruster: int, is_faulty: bool = False, is_stuck: bool = False) -> None:
        """What a faulty thruster still gives is only roughly known, and may be next to nothing."""
        rows = [kalman.SIGMA, kalman.LOW, kalman.HIGH, kalman.HELD, kalman.HELD_IN_SWELL]
        values = (0.4, -0.9, 1.0, 1.0, 0.0) if is_faulty else (_FILE_ERROR, -0.45, 0.45, 1.0, 0.5)
        values = (0.7, -1.5, 1.5, 0.0, 0.0) if is_stuck else values
        for row, value in zip(rows, values, strict=True):
            self.table[row, layout.GAINS + 2 * thruster :][:2] = value


def prior_of(vehicle: Vehicle) -> Prior:
    dynamics, body = vehicle.dynamics, vehicle.file.body
    full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
    moves, in_water = np.isin(range(6), dynamics.axes), dynamics.in_fluid
    gross = scales.gross_wrench(dynamics).max(axis=0)
    large_wrench = moves * np.maximum(gross, full_n.max() * np.repeat([0.5, 0.05], 3))
    table = np.zeros((kalman.PRIOR_ROWS, layout.GAINS + 2 * len(full_n)))
    table[kalman.LOW], table[kalman.HIGH] = -np.inf, np.inf

    def put(first: int, count: int, sigma: ArrayLike, drift: ArrayLike, *bounds: ArrayLike) -> None:
        span = slice(first, first + count)
        table[kalman.SIGMA, span], table[kalman.DRIFT, span] = sigma, drift
        if bounds:
            table[kalman.LOW, span], table[kalman.HIGH, span] = bounds

    put(0, layout.MOTION_SIZE, np.tile(moves, 2), 0.0)
    # A position drifts from the velocity that is reported with it: the log is turned, or late.
    table[kalman.DRIFT, :3] = moves[:3] * (0.01 if in_water else 0.001)
    table[kalman.DRIFT_PER_M, :3] = moves[:3] * (0.08 if in_water else 0.02)
    table[kalman.DRIFT, 3:6] = moves[3:] * (0.003 if in_water else 0.0005)
    put(layout.SWELL_M, 6, _SWELL_MPS * in_water * np.tile(moves[:3], 2), 0.0, -2.0, 2.0)
    put(layout.GYRO_BIAS, 3, moves[3:] * (0.02 if in_water else 0.003), 1e-4 * moves[3:], -0.1, 0.1)
    if in_water:
        put(layout.COMPASS, 1, 0.0, _COMPASS_RAD * math.sqrt(2 / _COMPASS_LASTS_S), -0.3, 0.3)
        table[kalman.FADING_PER_S, layout.COMPASS] = 1 / _COMPASS_LASTS_S
        put(layout.CURRENT, 3, _CURRENT_MPS * moves[:3], 0.02 * _CURRENT_MPS * moves[:3], -3, 3)
        put(layout.DVL_OFFSET, 3, _DVL_OFFSET_M * body.mass_kg ** (1 / 3), 0.0, -1.0, 1.0)
    put(layout.SWELL_IN_DEPTH, 1, 0.3, 0.0, 0.0, 1.0)
    put(layout.START_LOSS, 1, 0.5, 1e-3, 0.0, 1.2)
    table[kalman.MEAN, [layout.SWELL_IN_DEPTH, layout.START_LOSS]] = 0.3, 0.5
    put(layout.LATENCY, 1, 0.03, 5e-4, -0.1, 0.5)
    put(layout.SMOOTHING, 2, 0.12, 1e-3, 0.0, 0.6)
    if vehicle.file.gravity_mps2 and not dynamics.planar:
        weight_n = body.mass_kg * vehicle.file.gravity_mps2
        put(layout.NET_WEIGHT, 1, 0.01 * weight_n, 1e-5 * weight_n, -0.2 * weight_n, 0.2 * weight_n)
        righting_nm = float(np.linalg.norm(dynamics.righting_nm))
        most_nm = np.array([0.02 * weight_n, 0.02 * weight_n, 0.25 * righting_nm])
        put(layout.RIGHTING, 3, 0.05 * righting_nm + 2e-3 * weight_n, 0.0, -most_nm, most_nm)

    masses = dynamics.mass.diagonal()
    # Weighing gives the rigid mass; inertia and added mass are estimates.
    estimated = np.r_[np.diag(body.added_mass)[:3] / masses[:3] + 0.05, np.ones(3)]
    slack = np.linalg.eigvalsh(dynamics.mass / np.sqrt(np.outer(masses, masses))).min()
    put(layout.MASS, 6, _FILE_ERROR * estimated * moves, 1e-4, -0.5 * slack * estimated, estimated)
    put(layout.DRAG, 6, _DRAG_ERROR, 1e-3, -0.4, 3.0)
    table[kalman.DRIFT, layout.GAINS :] = 1e-3
    table[kalman.HELD, layout.LATENCY : layout.DVL_OFFSET] = 1.0
    table[kalman.HELD, layout.MASS :] = 1.0
    table[kalman.HELD_IN_SWELL, layout.MASS : layout.DRAG] = 0.5
    table[kalman.HELD_IN_SWELL, layout.DRAG : layout.START_LOSS] = 1.0

    noise = np.zeros((gate.NOISE_ROWS, layout.MOTION_SIZE))
    least_sigma = _LEAST_SIGMA_IN_WATER if in_water else _LEAST_SIGMA_IN_AIR
    least, first = np.outer(
        _UNEXPLAINED_IN_WATER if in_water else _UNEXPLAINED_IN_AIR, large_wrench
    )
    first = np.maximum(first, moves * np.array(body.unexplained_wrench))
    noise[gate.SENSOR_VARIANCE] = (1.5 * gate.TYPICAL_SIGMA) ** 2
    noise[gate.LEAST_VARIANCE] = (least_sigma * gate.TYPICAL_SIGMA) ** 2
    noise[gate.LEAST_WRENCH, :6], noise[gate.WRENCH_LEVEL, :6] = least, first
    noise[gate.WANDERS_IN_S, :6] = _DISTURBANCE_WANDERS_IN_S
    # The largest thruster thrown from end to end, or all of them cut at once.
    levers = np.abs(dynamics.wrench_per_n)
    all_cut = 0.5 * levers @ (dynamics.force_high_n - dynamics.force_low_n)
    noise[gate.REACH, :6] = np.maximum((levers * 2.6 * full_n).max(axis=1), all_cut) / masses
    put(layout.DISTURBANCE, 6, first, 0.0, -2 * large_wrench, 2 * large_wrench)
    table[kalman.FADING_PER_S, layout.DISTURBANCE : layout.CURRENT] = 1 / _DISTURBANCE_LASTS_S
    if in_water:
        table[kalman.FADING_PER_S, layout.DISTURBANCE :][:2] = 1 / _EDDY_LASTS_S

    swell = new_swell(np.where(moves[:3], _SWELL_MPS * in_water, 0.0))
    prior = Prior(table, noise, swell, full_n)
    for thruster in range(len(full_n)):
        prior.expect_gains(thruster)
    return prior
