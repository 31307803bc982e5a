"""Decides which figures the logs may change, and fits those. The rest keep the file's value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from limphome.arrays import Array, Flags, Indices
from limphome.identification.figures import OF_A_FOIL, OF_AN_AXIS, Figures
from limphome.identification.solver import Problem
from limphome.identification.windows import Windows

_CLEAR_SIGMAS = 3.0
DETERMINED_BELOW = 0.7  # of the doubt that there was before
_TRANSLATIONS, _ROTATIONS = (0, 1, 2), (3, 4, 5)
_YAW = 5
_STAND_IN = 1.5  # the factor by which drag may change, to stand in for a foil
_LIFT_AT_MPS = 1.0  # linear drag may also take on the lift at this speed


class Finding(StrEnum):
    """What came of a figure."""

    FITTED = "fitted"
    UNDETERMINED = "not determined"
    UNPHYSICAL = "no physical value fits"
    EVENED = "brought toward the surge mass"  # to weaken a Munk moment that the hull does not show
    ABSENT = "absent"  # a term that the logs do not clearly show


@dataclass(frozen=True, eq=False)
class Fit:
    values: Array  # for the file and the logs; no foil is left in them
    hull_values: Array  # with the hull as a foil
    # With every figure free, so that those which were then held still widen the others' intervals.
    covariance: Array
    findings: list[Finding]


def fit(
    figures: Figures, logs: Sequence[Windows], spacing_s: float, progress: Callable[[float], None]
) -> Fit:
    return _Fitter(figures, logs, spacing_s, progress).run()


class _Fitter:
    def __init__(
        self,
        figures: Figures,
        logs: Sequence[Windows],
        spacing_s: float,
        progress: Callable[[float], None],
    ) -> None:
        self._figures, self._logs, self._spacing_s = figures, logs, spacing_s
        self._progress, self._rounds = progress, 0
        self._findings = [Finding.FITTED] * len(figures.all)
        self._bounds = np.array([figures.low, figures.high])
        self._values = Problem(figures, logs, spacing_s).first_guess()
        self._given: list[int] = []  # axes whose motion is taken from the logs
        self._seen = [
            axis for axis in figures.vehicle.dynamics.axes if any(log.seen[axis] for log in logs)
        ]

    def run(self) -> Fit:
        figures = self._figures
        unseen = tuple(axis for axis in range(6) if axis not in self._seen)
        self._keep(figures.of_axes(unseen, *OF_AN_AXIS), Finding.UNDETERMINED)
        covariance = self._solve(self._fitted())
        centres = self._values.copy()
        if self._keep_unphysical():
            # Held at the file's value, a figure that the logs want larger would shrink all thrust.
            scale = figures.where("shared gain")
            self._bounds[0, scale] = np.minimum(centres[scale], 1.0)
        self._keep_unclear(figures.where("coupling"), centres, covariance, _CLEAR_SIGMAS)
        self._keep_unclear(figures.where(*OF_A_FOIL), centres, covariance, 1.0)
        self._keep_undetermined(centres, covariance)
        self._solve_within_physics(self._fitted())
        hull_values = self._values.copy()
        if self._given or self._fitted()[figures.where(*OF_A_FOIL)].any():
            self._suit_the_file()
        return Fit(self._values, hull_values, covariance, self._findings)

    def _fitted(self) -> Flags:
        return np.array([each in (Finding.FITTED, Finding.EVENED) for each in self._findings])

    def _keep(self, places: Indices, why: Finding) -> None:
        for at in places:
            if self._findings[at] in (Finding.FITTED, Finding.EVENED):
                self._findings[at], self._values[at] = why, self._figures.start[at]

    def _tick(self) -> None:
        self._rounds += 1
        self._progress(1 - 0.95**self._rounds)

    def _solve(self, free: Flags) -> Array:
        # With nothing else to judge by, even those axes must be predicted.
        others = np.setdiff1d(self._seen, self._given)
        problem = Problem(
            self._figures, self._logs, self._spacing_s, self._given if len(others) else ()
        )
        free = free & (self._bounds[0] < self._bounds[1])
        self._values, covariance = problem.solve(self._values, free, self._bounds, self._tick)
        return covariance

    def _solve_within_physics(self, free: Flags) -> Array:
        covariance = self._solve(free & self._fitted())
        while self._keep_unphysical():
            covariance = self._solve(free & self._fitted())
        return covariance

    def _keep_unphysical(self) -> bool:
        """Returns whether any figure had reached its limit.

        A rotation's other figures would make up for the one held, so they are all held, and that
        motion is taken from the logs, where it cannot bend the rest.
        """
        figures = self._figures
        pushed = figures.at_limit(self._values)
        pushed &= [each is Finding.FITTED for each in self._findings]
        # A rotation that seems quicker than any hull's says little against its other figures.
        too_high = pushed & (self._values > figures.start)
        self._keep(np.flatnonzero(pushed), Finding.UNPHYSICAL)
        for axis in _ROTATIONS:
            own = figures.of_axes((axis,), *OF_AN_AXIS)
            if not too_high[own].any():
                continue
            # Thrust always rules yaw, and one of its two drags can do the work of both.
            if axis != _YAW or too_high[own[0]] or not self._fitted()[own[1:]].any():
                for at in own:
                    self._findings[at], self._values[at] = Finding.UNPHYSICAL, figures.start[at]
                self._given.append(axis)
        return bool(pushed.any())

    def _keep_unclear(
        self, places: Indices, values: Array, covariance: Array, sigmas: float
    ) -> None:
        """Couplings slow the planner, and a foil costs a second fit."""
        moved = np.abs(values - self._figures.start)[places]
        unclear = moved <= sigmas * np.sqrt(covariance.diagonal()[places])
        self._keep(places[unclear], Finding.ABSENT)

    def _keep_undetermined(self, values: Array, covariance: Array) -> None:
        """The most doubtful first: once one of two drags is held, the other may be well known."""
        figures = self._figures
        (scale,) = figures.where("shared gain")
        # What counts is the doubt beside the overall scale, which logs seldom fix.
        values, covariance = _given(values, covariance, scale, values[scale])
        open_ = self._fitted() & figures.in_file
        open_[scale] = False
        while open_.any():
            doubt_before = np.maximum(figures.sigma, np.abs(values - figures.start))
            doubt = open_ * np.sqrt(np.abs(covariance.diagonal())) / doubt_before
            if doubt[at := int(np.argmax(doubt))] < DETERMINED_BELOW:
                break
            self._keep(np.array([at]), Finding.UNDETERMINED)
            values, covariance = _given(values, covariance, at, figures.start[at])
            open_[at] = False

    def _suit_the_file(self) -> None:
        """Lets other figures stand in for the foil, so that the file moves as the hull did.

        Each may go only so far from what was found. Left free, inertia and drag would grow without
        end to hold down a Munk moment that the real hull's lift cancels.
        """
        figures, values, fitted = self._figures, self._values, self._fitted()
        foil, couplings = figures.where(*OF_A_FOIL), figures.where("coupling")
        hull = figures.model(values)
        low, high = self._bounds = np.tile(values, (2, 1))
        for at in (*np.flatnonzero(~figures.in_file), *couplings):
            low[at], high[at] = figures.low[at], figures.high[at]
        for at in figures.of_axes(_TRANSLATIONS, "linear drag", "quadratic drag"):
            low[at], high[at] = values[at] / _STAND_IN, values[at] * _STAND_IN
        for at in figures.where("linear drag"):
            high[at] += _LIFT_AT_MPS * hull.lift[figures.all[at].place[0]]
        for at in figures.where("net weight", "righting"):
            low[at], high[at] = values[at] + figures.sigma[at] * np.array([-0.5, 0.5])
        if hull.munk_share < 1:
            (surge,) = figures.of_axes((0,), "mass")
            for at in figures.of_axes(tuple({1, 2}.intersection(self._seen)), "mass"):
                low[at], high[at] = sorted((values[surge], values[at]))
                values[at] += (1 - hull.munk_share) * (values[surge] - values[at])
                self._findings[at], fitted[at] = Finding.EVENED, True
        self._bounds = self._bounds.clip(figures.low, figures.high)
        values[foil], self._given = figures.start[foil], []
        fitted[foil], fitted[couplings] = False, True
        self._values = values.clip(*self._bounds)
        for at in couplings:
            self._findings[at] = Finding.FITTED
        covariance = self._solve(fitted)
        self._keep_unclear(couplings, self._values, covariance, _CLEAR_SIGMAS)
        self._solve_within_physics(fitted)


def _given(values: Array, covariance: Array, at: int, value: float) -> tuple[Array, Array]:
    """A Gaussian, conditioned on one of its variables."""
    slopes = covariance[at] / max(covariance[at, at], 1e-300)
    return values + slopes * (value - values[at]), covariance - np.outer(slopes, covariance[at])
