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
_REMEMBERED = 0.8  # of the evidence for each lag, from one test to the next
_MOST_EVIDENCE = 3.0  # that one test can give against a lag
_OTHERS_ERROR = 0.25  # in the effect of the thrusters that are not under test
# The candidates for the noise. Each is a differenced velocity's, a white one, and a smooth one
# that is as strong as the white at the code's own frequency when its figure is 1.
_NOISES = ((30.0, 0.01), (2.0, 0.1), (0.0, 0.02), (0.0, 0.3), (0.0, 3.0), (0.0, 30.0))


class Echo(NamedTuple):
    """Acceleration for each newton of each member's code, as (axis, member)."""

    per_n: Array
    covariance: Array  # (axis, member, member)
    is_measured: Flags
    lag_scores: Array


class Demodulator:
    """It learns the lag from the tests that it is told to remember."""

    def __init__(self, scale: Array) -> None:
        self._least_noise = (1e-3 * scale) ** 2
        self._lag_scores = np.zeros((len(_LAGS), 2))
        self._lag_scores[_AS_FILED : _AS_FILED + 3] = 1.0

    def remember(self, echo: Echo) -> None:
        self._lag_scores = _REMEMBERED * echo.lag_scores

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

        evidence = (likelihood.max(axis=0) * is_measured).reshape(-1, 2, 3).sum(axis=2)
        scores = self._lag_scores + np.maximum(
            0.3 * (evidence - evidence.max(axis=0)), -_MOST_EVIDENCE
        )
        lag, axes = scores.argmax(axis=0)[_GROUP], np.arange(6)
        # Few rows tell the noise only roughly, so each likely kind of it has a say.
        chances = np.exp(likelihood[:, lag, axes] - likelihood[:, lag, axes].max(axis=0))
        chances = (chances / chances.sum(axis=0))[..., None]
        estimates = per_n.swapaxes(2, 3)[:, lag, axes]  # (noise, axis, member)
        estimate = (chances * estimates).sum(axis=0)
        raw = weights[:, lag] @ whiteners[:, None]
        starting = (forces_n[:, versions.STARTED] - forces_n[:, versions.FILED]) @ others_per_n.T
        leaks = _OTHERS_ERROR * others[lag, :, axes], 0.6 * starting.T
        scatter = np.stack(
            [*(raw @ each[..., None] for each in leaks), (estimates - estimate)[..., None]]
        )
        noise = noise[:, lag, axes, None, None] * spare / (spare - 2)
        covariances = noise * (weights @ weights.mT)[:, lag] + (scatter @ scatter.mT).sum(axis=0)
        covariance = (chances[..., None] * covariances).sum(axis=0)
        # Sized as the filed lag would have it, so that a better lag changes no past figure.
        sizes = codes_n.std(axis=1) + 1e-9
        sizes = sizes[lag] / sizes[_AS_FILED]
        covariance *= sizes[:, None] * sizes[..., None]
        return Echo(estimate * sizes, covariance, is_measured, scores)


@lru_cache(maxsize=256)
def _whiteners(count: int, beat: float) -> tuple[Array, Array]:
    """For each noise, the map that whitens it and takes out a steady drift; and log det / 2."""
    eye, turn_rad = np.eye(count), np.pi / beat
    bend, step = np.diff(eye, 2, axis=0), np.diff(np.eye(count + 1), axis=0)
    covariances = np.array([
        bend @ (blue * step @ step.T + eye) @ bend.T + smooth * turn_rad**4 * np.eye(count - 2)
        for blue, smooth in _NOISES
    ])  # fmt: skip
    roots = np.linalg.cholesky(covariances)
    log_sizes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    return np.asarray(np.linalg.solve(roots, bend[None]), np.float64), log_sizes * (
        1 - 2 / (count - 2)
    )
