"""What a test showed of one thruster, and what several tests show together."""

import math
from collections.abc import Sequence
from enum import Enum, IntEnum
from typing import NamedTuple

import numpy as np

VARIES = 0.07  # one sigma of a sound thruster's strength from test to test, as a share
# Gaussian noise would pass this once in ten million readings. Real noise has heavier tails.
SURE_SIGMAS = 5.2
# A weak verdict pools readings, but not their errors: a baseline that is off, or a change of flow,
# lowers them all. Sound thrusters reach 4.8 that way.
WEAK_SIGMAS = 5.5
_HAS_PAST_WITHIN = 0.15
WEAK_BELOW, NOTHING_WITHIN, _SOUND_ABOVE = 0.7, 0.22, 0.75  # shares of its usual thrust
_CLEARS_ABOVE = 0.84
_PLAUSIBLE = 2.5
_SOUND_SHARES = np.linspace(0.1, 1.0, 46)


class Answer(Enum):
    FULL = "full"
    PART = "part"
    NONE = "none"
    OPPOSITE = "opposite"
    UNCLEAR = "unclear"


class Trust(IntEnum):
    """How many failed readings like this one a verdict needs."""

    FREE = 1  # a peer answered in the same moment, and the vehicle moves freely
    STILL = 2  # a peer answered, but the vehicle may be resting against something
    TOUCHED = 3  # a peer answered, but there are signs of a contact
    AFLOAT = 4  # a peer answered, but this propeller may draw air now and then
    NONE = 1000  # no peer answered, or something turned the motion aside


class Reading(NamedTuple):
    side: int  # +1 forward, -1 in reverse
    share: float  # of its usual thrust
    sigma: float  # of that measurement
    usual_sigma: float = 0.1  # how well its usual thrust is known, as a share
    trust: Trust = Trust.FREE
    steady: float = 0.0  # the force that it gives unasked, as a share of full force

    @property
    def shortfall_sigmas(self) -> float:
        return shortfall_sigmas([self])

    @property
    def answer(self) -> Answer:
        share, sigma = self.share, self.sigma
        if not abs(share) < _PLAUSIBLE:
            return Answer.UNCLEAR
        if share > _SOUND_ABOVE:
            return Answer.FULL if share - 2.0 * sigma > 0.45 else Answer.UNCLEAR
        if share + 2.0 * sigma < -NOTHING_WITHIN:
            return Answer.OPPOSITE
        if abs(share) < NOTHING_WITHIN:
            return Answer.NONE if abs(share) + 2.0 * sigma < 0.6 else Answer.UNCLEAR
        return Answer.PART if share > 0 and sigma < 0.17 else Answer.UNCLEAR

    @property
    def clears(self) -> bool:
        """It is far likelier from a sound thruster than from one of half strength."""
        return self.answer is Answer.FULL and self.share > _CLEARS_ABOVE

    @property
    def has_past(self) -> bool:
        """Its usual thrust is its own, and not a guess from its peers'."""
        return self.usual_sigma <= _HAS_PAST_WITHIN

    @property
    def is_gross(self) -> bool:
        return self.answer in (Answer.NONE, Answer.OPPOSITE)


def pooled(readings: Sequence[Reading]) -> Reading:
    """One reading that says what these do together."""
    weights = [1.0 / (each.sigma**2 + (VARIES * each.share) ** 2 + 1e-6) for each in readings]
    total = sum(weights) + 1e-12
    share = sum(weight * each.share for weight, each in zip(weights, readings, strict=True)) / total
    return readings[-1]._replace(share=share, sigma=total**-0.5)


def strength(readings: Sequence[Reading]) -> float:
    """Its share of its usual thrust, with more say for the way whose usual is better known."""
    sides = [pooled(side) for side in by_side(readings)]
    weights = [1.0 / (each.sigma**2 + (0.6 * each.usual_sigma) ** 2 + 1e-6) for each in sides]
    return sum(w * each.share for w, each in zip(weights, sides, strict=True)) / (
        sum(weights) + 1e-12
    )


def by_side(readings: Sequence[Reading]) -> list[list[Reading]]:
    return [each for side in (1, -1) if (each := [one for one in readings if one.side == side])]


def shortfall_sigmas(readings: Sequence[Reading]) -> float:
    """How unlikely it is that a sound thruster reads so low.

    A sound one's strength is log-normal about its usual, and each way's is its own.
    """
    sides = by_side(readings)
    chi_square = 0.0
    for side in sides:
        seen = pooled(side)
        # Where both ways' usual strengths are only guesses, they are much the same guess.
        usual_sigma = seen.usual_sigma * (1.1 if len(sides) > 1 and not seen.has_past else 1)
        spread = usual_sigma**2 + VARIES**2 / len(side)
        misses = np.maximum(_SOUND_SHARES - seen.share, 0.0) ** 2 / seen.sigma**2
        chi_square += float((misses + np.log(_SOUND_SHARES) ** 2 / spread).min())
    return math.sqrt(chi_square)
