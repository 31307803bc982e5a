"""The balance of steady forces: what the thrusters should give, beside what the motion shows."""

import math
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis import motion
from limphome.diagnosis import thrust_history as versions
from limphome.diagnosis.response import FORCES, MOTION, SCREW_SPEED_MPS, THRUST, TO, Response
from limphome.diagnosis.service import Service
from limphome.model.dynamics import Dynamics

_BEFORE_ONSET_S = 2.5  # a fault begins some time before it is suspected
_JOLT, _USUAL_OVER_S = 8.0, 10.0  # times the usual change of force between rows
_BLOCK_S = 1.0
_OTHERS_ERROR = 0.15
_FILE_ERROR = 0.2  # of the scale: what is left unexplained, until the dive has shown that
_LEAST_STEADY, _STEADY_SIGMAS = 0.15, 2.5


class Balance(NamedTuple):
    """Over a moment. Forces are given as the accelerations that they cause."""

    pushed: Array  # by the thrusters, if they are as they are taken to be
    filed: Array  # the same by the file alone, with nothing lost to inflow
    shown: Array  # by the motion, once the file's hull is allowed for
    values: Array  # laid out as a row of motion


def balance_of(rows: Array, dynamics: Dynamics, per_n: Array, service: Service) -> Balance:
    mean = rows.mean(axis=0)
    force_n = service.force_n(_forces_n(mean[None], dynamics)[0])
    filed_n = service.force_n(mean[FORCES:].reshape(versions.VERSIONS, -1)[versions.FILED])
    return Balance(per_n @ force_n, per_n @ filed_n, mean[THRUST : THRUST + 6], mean[MOTION:THRUST])


def steady_share(
    response: Response,
    dynamics: Dynamics,
    service: Service,
    index: int,
    spell_s: tuple[float, float, float],
) -> float:
    """The force that a thruster gives though it is deaf, as a share of full; 0 unless it is plain.

    `spell_s` is when the others last changed, when it was suspected, and when it proved deaf. The
    force is what the others have since left unexplained on its axis, less what they left before.
    """
    from_s, since_s, deaf_s = spell_s
    rows, per_n = response.between(from_s, math.inf), response.per_n
    rows = rows[np.isfinite(rows[:, THRUST : THRUST + 6]).any(axis=1)]
    is_before, is_after = rows[:, TO] < since_s - _BEFORE_ONSET_S, rows[:, TO] > deaf_s
    if not is_after.any():
        return 0.0
    demand_n = _forces_n(rows, dynamics)
    force_n = service.force_n(demand_n)
    force_n[:, index] = demand_n[:, index] * is_before
    left = np.nan_to_num(rows[:, THRUST : THRUST + 6] - force_n @ per_n.T)
    change, others_n = left[is_after].mean(axis=0), force_n[is_after].mean(axis=0)
    block, variance = (
        max(round(_BLOCK_S / response.period_s), 1),
        (_FILE_ERROR * response.scale) ** 2,
    )
    variance = variance + np.nan_to_num(rows[is_after, THRUST : THRUST + 6]).mean(axis=0) ** 2 / 4
    if (blocks := int(is_before.sum()) // block) > 2:
        before = left[is_before][-blocks * block :].reshape(blocks, block, 6).mean(axis=1)
        change -= before.mean(axis=0)
        others_n -= force_n[is_before].mean(axis=0)
        variance = before.var(axis=0) + (0.01 * response.scale) ** 2
    others_n[index] = 0.0
    variance = variance + _OTHERS_ERROR**2 * per_n**2 @ others_n**2
    weights = per_n[:, index] / variance * np.isfinite(rows[-1, THRUST : THRUST + 6])
    weights[:2] *= rows[-1, MOTION + motion.HAS_VELOCITY]  # or the drag there is only a guess
    full_n = max(dynamics.force_high_n[index], -dynamics.force_low_n[index])
    information = weights @ per_n[:, index] + 1e-12
    share, sigma = weights @ change / information / full_n, information**-0.5 / full_n
    is_brief = rows[-1, TO] - deaf_s < 3.5
    is_plain = abs(share) > max(_LEAST_STEADY, _STEADY_SIGMAS * sigma) * (1.6 if is_brief else 1.0)
    return float(np.clip(share, dynamics.force_low_n[index] / full_n, 1.0) * is_plain)


def was_jolted(
    response: Response, dynamics: Dynamics, gains: Array, index: int, since_s: float
) -> bool:
    """Whether something has struck the hull lately that was not this thruster's doing."""
    rows = response.between(since_s - _USUAL_OVER_S, math.inf)
    force_n = gains * rows[:, FORCES:].reshape(len(rows), versions.VERSIONS, -1)[:, versions.SLOW]
    roots = np.sqrt(dynamics.mass.diagonal())
    left = np.nan_to_num(rows[:, THRUST : THRUST + 6] - force_n @ response.per_n.T) * roots
    own = response.per_n[:, index] * roots
    aside_n = ((left - np.outer(left @ own, own) / (own @ own)) * roots)[:, :3]
    jumps_n = np.linalg.norm(aside_n[2:] - aside_n[:-2], axis=1)
    latest_n = jumps_n[rows[2:, TO] > since_s - _BEFORE_ONSET_S]
    return bool(latest_n.max(initial=0.0) > _JOLT * np.median(jumps_n))


def _forces_n(rows: Array, dynamics: Dynamics) -> Array:
    """By the file, less what a typical propeller loses to the water that flows into it."""
    forces_n = rows[:, FORCES:].reshape(len(rows), versions.VERSIONS, -1)
    advance_mps = rows[:, MOTION + motion.VELOCITY :][:, :6] @ dynamics.wrench_per_n
    shaft_n = forces_n[:, versions.SHAFT]
    lost_n = shaft_n * np.maximum(np.sign(shaft_n) * advance_mps, -0.3) / SCREW_SPEED_MPS
    filed_n = forces_n[:, versions.FILED]
    kept_n = filed_n - lost_n * dynamics.in_fluid
    return np.where(kept_n * filed_n > 0, kept_n, 0.0)
