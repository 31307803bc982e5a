"""Which thruster each channel drives, and which way, from the wrench that its pulses showed.

Each axis counts by how well it was measured. A DVL that is off centre sees turning as travel,
often more of it than the thrust gives, so its place is fitted along with the wiring.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from limphome.arrays import Array, Flags, Indices
from limphome.daemon.checks.kinematics import cross
from limphome.daemon.checks.response import Response

_OF_ITS_AXIS, _OF_THE_WHOLE = 0.25, 0.08  # how far a thruster's wrench may be from the file's
_GAINS, _GAIN_SIGMA = (0.3, 1.5), 0.3  # navigation's smoothing takes a share of every pulse
_DVL_SIGMA_M = 0.25
# Costs are in squared sigmas.
_A_MISTAKE, _LIKE_NO_THRUSTER, _LEAST_SIGNAL = 4.0, 36.0, 16.0
_ROUNDS = 4


class Match(NamedTuple):
    """Arrays run over the channels, in the order of the thrusters that the file gives them."""

    drives: Indices
    signs: Array
    is_silent: Flags
    is_strange: Flags
    is_drowned: bool  # some thruster's pulses do not show clearly above the noise
    cost: float


class _Sensing(NamedTuple):
    gains: Array  # of each axis
    dvl_m: Array
    dvl_sigma_m: float = 0.0


def match(response: Response, seen: Array, sigma: Array) -> Match:
    """`seen` and `sigma` have a row for each channel, and a column for each axis."""
    matcher = _Matcher(response, seen, sigma)
    count = len(seen)
    nowhere, nobody = np.zeros(3), np.zeros(count, dtype=bool)
    as_filed = Match(np.arange(count), np.ones(count), nobody, nobody, False, np.inf)
    by_turning = matcher.assign(_Sensing(np.full(6, 0.7), nowhere, _DVL_SIGMA_M))
    centred = matcher.assign(_Sensing(np.full(6, 0.7), nowhere))
    found = []
    for guess in (as_filed, by_turning, centred):
        for _ in range(_ROUNDS):
            guess = matcher.assign(matcher.sensing(guess))
        found.append(guess)
    return min(found, key=lambda each: each.cost)


class _Matcher:
    def __init__(self, response: Response, seen: Array, sigma: Array) -> None:
        self._seen, self._filed = seen, response.columns.T
        self._sizes = np.linalg.norm(self._filed, axis=1, keepdims=True)
        self._noise = sigma**2 + (_OF_THE_WHOLE * self._sizes.mean()) ** 2
        self._sigma = sigma
        spin_up = response.accelerations(seen)[:, 3:]
        # For each channel and axis, what each metre of the DVL's three offsets adds.
        self._per_m = response.wrenches(cross(spin_up[:, None], np.eye(3))).mT

    def assign(self, sensing: _Sensing) -> Match:
        count, expected = len(self._seen), sensing.gains * self._filed
        seen = self._seen - self._per_m @ sensing.dvl_m
        noise = self._noise + sensing.dvl_sigma_m**2 * (self._per_m**2).sum(axis=-1)
        variance = noise[:, None] + (_OF_ITS_AXIS * expected) ** 2
        signs = np.array([1.0, -1.0])
        misfits = ((seen[:, None] - signs[:, None, None, None] * expected) ** 2 / variance).sum(-1)
        costs = misfits + _A_MISTAKE * ((signs < 0)[:, None, None] + 1 - np.eye(count))
        silences = (seen**2 / noise).sum(axis=1) + _A_MISTAKE
        best = np.minimum(costs.min(axis=0), _LIKE_NO_THRUSTER + 2 * _A_MISTAKE - np.eye(count))
        is_silent = silences < best.min(axis=1)
        best[is_silent] = silences[is_silent, None]
        channels, drives = linear_sum_assignment(best)
        way = costs[:, channels, drives].argmin(axis=0)
        # A mistake is named only if it clearly beats the channel's other explanations.
        ranked = np.sort([*costs[:, channels, drives], silences], axis=0)
        is_blamed = is_silent | (way > 0) | (drives != channels)
        is_close = (
            is_blamed & (ranked[1] - ranked[0] < _A_MISTAKE) & (ranked[0] < _LIKE_NO_THRUSTER)
        )
        signal = (expected**2 / (self._sigma**2 + 1e-12)).sum(axis=1)
        return Match(
            drives,
            signs[way],
            is_silent,
            ~is_silent & (misfits[way, channels, drives] > _LIKE_NO_THRUSTER),
            bool(signal.min() < _LEAST_SIGNAL or is_close.any()),
            float(best[channels, drives].sum() + sensing.dvl_m @ sensing.dvl_m / _DVL_SIGMA_M**2),
        )

    def sensing(self, guess: Match) -> _Sensing:
        """The gains of travel and of turning, and the DVL's place, if the wiring is as guessed."""
        expected = self._filed[guess.drives] * guess.signs[:, None]
        groups = np.repeat(np.eye(2), 3, axis=0)
        terms = np.concatenate([expected[..., None] * groups, self._per_m], axis=-1)
        weights = (self._noise + (_OF_ITS_AXIS * expected) ** 2) ** -0.5
        weights *= ~(guess.is_silent | guess.is_strange)[:, None]
        prior = np.diag(np.repeat([1 / _GAIN_SIGMA, 1 / _DVL_SIGMA_M], [2, 3]))
        rows = np.vstack([(terms * weights[..., None]).reshape(-1, 5), prior])
        wanted = np.r_[(self._seen * weights).ravel(), prior @ (0.7, 0.7, 0.0, 0.0, 0.0)]
        fitted = np.asarray(np.linalg.lstsq(rows, wanted)[0], dtype=np.float64)
        return _Sensing(groups @ fitted[:2].clip(*_GAINS), fitted[2:])
