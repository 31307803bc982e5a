"""The kinds of fault, each as a region of a thruster's three unknowns."""

import math
from typing import Literal, NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.health.prior import FILE_ERROR

FaultKind = Literal[
    "dead", "weak", "reversed", "stuck", "forward-only", "reverse-only", "intermittent"
]
HEALTHY = "healthy"
POWER = "power"
_GAIN_BLUR = 0.03  # gain trades against mass and supply, and is never known better than this
WEAK_BELOW = 0.65  # a figure in the file may be 30% off with nothing wrong


class Region(NamedTuple):
    """Gains as shares of the healthy ones, forward and in reverse."""

    how_common: float
    gains: tuple[float, float]
    gain_spread: float = 0.0  # shared by both directions
    steady_spread: float = 0.0  # of full force


REGIONS = {
    "dead": Region(0.40, (0.0, 0.0)),
    "weak": Region(0.20, (0.45, 0.45), gain_spread=0.14),
    "reversed": Region(0.10, (-1.0, -1.0), gain_spread=0.05),
    "stuck": Region(0.10, (0.0, 0.0), steady_spread=0.6),
    "forward-only": Region(0.05, (1.0, 0.0)),
    "reverse-only": Region(0.05, (0.0, 1.0)),
    HEALTHY: Region(0.10, (1.0, 1.0)),
}
_ONE_WAY_KINDS = ("dead", "weak", "reversed", "stuck", HEALTHY)


def kinds_for(reversible: bool) -> tuple[str, ...]:
    return tuple(REGIONS) if reversible else _ONE_WAY_KINDS


class Healthy(NamedTuple):
    """What a thruster's gains were before any fault."""

    gains: Array = np.ones(2)
    sigma: Array = np.full(2, FILE_ERROR)


def centre_and_covariance(kind: str, healthy: Healthy, full_n: float) -> tuple[Array, Array]:
    region = REGIONS[kind]
    shares = np.array(region.gains)
    together = np.append(region.gain_spread * healthy.gains, 0.0)
    apart = np.append(
        np.hypot(shares * healthy.sigma, 0.03), max(region.steady_spread, 0.003) * full_n
    )
    return np.append(shares * healthy.gains, 0.0), np.outer(together, together) + np.diag(apart**2)


def classify(
    estimate: Array, covariance: Array, healthy: Healthy, full_n: float, reversible: bool
) -> dict[str, float]:
    """Each kind's probability, from an estimate that began with no opinion."""
    log_odds = {}
    for kind in kinds_for(reversible):
        centre, spread = centre_and_covariance(kind, healthy, full_n)
        gap, both = estimate - centre, spread + covariance
        log_odds[kind] = math.log(REGIONS[kind].how_common) - 0.5 * float(
            gap @ np.linalg.solve(both, gap) + np.linalg.slogdet(both)[1]
        )
    best = max(log_odds.values())
    odds = {kind: math.exp(value - best) for kind, value in log_odds.items()}
    return {kind: value / sum(odds.values()) for kind, value in odds.items()}


def is_surely_low(gains: Array, variances: Array) -> bool:
    """Whether the data alone, whatever the file says, put a gain well under WEAK_BELOW."""
    for gain, variance in zip(gains.tolist(), variances.tolist(), strict=True):
        information = 1.0 / variance - FILE_ERROR**-2
        if information > 0:
            measured = (gain / variance - FILE_ERROR**-2) / information
            if measured + 2.0 * math.sqrt(1.0 / information + _GAIN_BLUR**2) < WEAK_BELOW:
                return True
    return False


def is_too_weak(estimate: Array, covariance: Array, reversible: bool) -> bool:
    """For a thruster that was never seen to be stronger: weaker than a wrong file explains."""
    gains = _given_zero(estimate, covariance, [2])[: 1 + reversible]
    return bool(gains.mean() < WEAK_BELOW - _GAIN_BLUR)


def _given_zero(estimate: Array, covariance: Array, zero: list[int]) -> Array:
    pull = np.linalg.solve(covariance[np.ix_(zero, zero)], estimate[zero])
    return np.asarray(estimate - covariance[:, zero] @ pull)


def evidence_sentence(
    name: str, kind: str, estimate: Array, covariance: Array, healthy: Healthy, reversible: bool
) -> str:
    """With the figures as they are if the verdict is right."""
    figures = _given_zero(estimate, covariance, [0, 1] if kind == "stuck" else [2])
    if kind == "stuck":
        return f"{name} is stuck: it gives {figures[2]:.3g} N whatever it is told."
    forward, reverse = np.round(100 * figures[:2] / healthy.gains) + 0.0
    astern = f" ahead, and {reverse:.0f}% astern" if reversible else ""
    return f"{name} is {kind}: it gives {forward:.0f}% of its thrust{astern}."
