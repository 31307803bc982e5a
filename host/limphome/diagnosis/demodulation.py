"""Measures how much of each member's code is in the motion, on each axis.

The code is an instrumental variable: it moves the member's force, and nothing that disturbs the
vehicle knows it. So the estimate holds although the controller answers both.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Flags
from limphome.diagnosis import thrust_history as versions
from limphome.diagnosis.response import FORCES, THRUST
from limphome.diagnosis.thrust_history import VERSIONS

# The candidates for how late and how smooth the answer is: each version, and those between.
_LAGS = np.repeat(np.eye(VERSIONS)[: versions.SLOWEST + 1], 3, axis=0)
_LAGS = (_LAGS[:-2] + _LAGS[1:-1] + _LAGS[2:]) / 3
_AS_FILED = 3 * versions.FILED
_GROUP = np.repeat([0, 1], 3)  # velocity and rates are smoothed differently
_REMEMBERED = 0.95  # of the evidence for each lag and noise, from one test to the next
_LAG_TEMPER, _MOST_EVIDENCE = 0.3, 3.0  # no candidate is exact, so one test must not decide
_OTHERS_ERROR = 0.25  # in the effect of the thrusters that are not under test
_START_UP_ERROR = 0.6
# The candidates for the noise. Each has a quick part, with this correlation between neighbouring
# rows (a difference of rates is negative, a mean of accelerations positive), and a smooth part,
# which at 1 is as strong as the quick one at the code's own frequency.
_NOISES = ((-0.48, 0.002), (-0.4, 0.05), (0.25, 0.02), (0.25, 0.3), (0.25, 3.0), (0.25, 30.0))


class Echo(NamedTuple):
    """Acceleration for each newton of each member's code, as (axis, member)."""

    per_n: Array
    covariance: Array  # (axis, member, member)
    is_measured: Flags
    evidence: tuple[Array, Array, Array]  # for each lag, for each noise, and each noise's size


class Demodulator:
    """It learns the lag and the noise from the tests that it is told to remember."""

    def __init__(self, scale: Array, is_smoothed: bool) -> None:
        """`is_smoothed` says that the motion comes from navigation, which may well lag."""
        self._least_noise = (1e-3 * scale) ** 2
        later = np.arange(len(_LAGS)) - _AS_FILED - 1 - 3 * is_smoothed
        self._lag_scores = np.tile(-0.5 * (later[:, None] / (1.5 + 2 * is_smoothed)) ** 2, 2)
        self._noise_scores, self._noise = np.zeros((2, len(_NOISES), 6))

    def remember(self, echo: Echo) -> None:
        lag_scores, noise_scores, noise = echo.evidence
        self._lag_scores, self._noise_scores = _REMEMBERED * lag_scores, _REMEMBERED * noise_scores
        self._noise = self._noise**0.7 * noise**0.3 if self._noise.any() else noise

    def echo(
        self, rows: Array, codes_n: Array, members: Sequence[int], others_per_n: Array, beat: float
    ) -> Echo:
        """`codes_n` is (row, version, member); `beat` counts rows. `others_per_n`, by axis and
        thruster, is the effect that the other thrusters should have."""
        whiteners, log_sizes = _whiteners(len(rows), round(beat, 1))
        spare = whiteners.shape[1] - len(members)  # degrees of freedom
        seen = rows[:, THRUST : THRUST + 6]
        is_measured = np.asarray(np.isfinite(seen).all(axis=0))
        forces_n = rows[:, FORCES:].reshape(len(rows), VERSIONS, -1)
        lagged_n, codes_n = (np.einsum("lv,tvi->lti", _LAGS, each) for each in (forces_n, codes_n))
        others = lagged_n @ others_per_n.T
        # From here the first two axes run over the candidates: noise, then lag.
        codes, own, seen = (
            whiteners[:, None] @ each
            for each in (codes_n, lagged_n[..., members], np.where(is_measured, seen, 0.0) - others)
        )
        shared = codes.mT @ own + 1e-9 * np.eye(len(members))
        weights = np.linalg.solve(shared, codes.mT)
        per_n = weights @ seen
        noise = ((seen - own @ per_n) ** 2).sum(axis=2) / spare + self._least_noise
        likelihood = -0.5 * spare * np.log(noise) - log_sizes[:, None, None]

        is_telling = is_measured * _LAG_TEMPER
        evidence = (likelihood.max(axis=0) * is_telling).reshape(-1, 2, 3).sum(axis=2)
        lag_scores = self._lag_scores + _bounded(evidence)
        lag, axes = lag_scores.argmax(axis=0)[_GROUP], np.arange(6)
        # Few rows tell the lag and the noise only roughly, so each likely one has a say.
        chances = _chances(likelihood[:, lag, axes] + self._noise_scores)
        estimates = per_n.swapaxes(2, 3)  # (noise, lag, axis, member)
        odds = (chances[:, None] * _chances(lag_scores)[:, _GROUP])[..., None]
        estimate = (odds * estimates).sum(axis=(0, 1))
        scatter = np.einsum("nlam,nlak->amk", odds * (estimates - estimate), estimates - estimate)

        weights, noise = weights[:, lag], noise[:, lag, axes]
        starting = (forces_n[:, versions.STARTED] - forces_n[:, versions.FILED]) @ others_per_n.T
        leaks = np.stack((_OTHERS_ERROR * others[lag, :, axes], _START_UP_ERROR * starting.T), -1)
        leaks = weights @ (whiteners[:, None] @ leaks)
        likely = np.maximum(noise, 0.5 * (noise + self._noise)) * spare / (spare - 2)
        covariances = likely[..., None, None] * (weights @ weights.mT) + leaks @ leaks.mT
        covariance = (chances[..., None, None] * covariances).sum(axis=0) + scatter
        noise_scores = self._noise_scores + _LAG_TEMPER * _bounded(likelihood[:, lag, axes])
        return Echo(estimate, covariance, is_measured, (lag_scores, noise_scores, noise))


def _bounded(evidence: Array) -> Array:
    return np.asarray(np.maximum(evidence - evidence.max(axis=0), -_MOST_EVIDENCE))


def _chances(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


@lru_cache(maxsize=256)
def _whiteners(count: int, beat: float) -> tuple[Array, Array]:
    """For each noise, the map that whitens it and takes out a steady drift; and log det / 2."""
    eye, neighbours = np.eye(count), np.eye(count, k=1) + np.eye(count, k=-1)
    bend, at_code = np.diff(eye, 2, axis=0), (np.pi / beat) ** 4 * np.eye(count - 2)
    roots = np.linalg.cholesky([
        bend @ (eye + alike * neighbours) @ bend.T + smooth * at_code for alike, smooth in _NOISES
    ])  # fmt: skip
    log_sizes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    whiteners = np.asarray(np.linalg.solve(roots, bend[None]), np.float64)
    return whiteners, log_sizes * (1 - 2 / (count - 2))
