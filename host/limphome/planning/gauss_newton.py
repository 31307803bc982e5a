"""Multi-start Gauss-Newton in a box, laid out to fill the lanes.

Rounds alternate. One flies each start's neighbours, for a finite-difference Jacobian. The next
flies LANES Levenberg-Marquardt steps, from timid to bold, so no damping is ever tuned.
"""

import math

import numpy as np

from limphome.arrays import Array32
from limphome.compiled import compiled
from limphome.lanes import LANES
from limphome.planning.damped_steps import damped_steps
from limphome.planning.rollouts import Scores


class GaussNewton:
    """A start is dropped once an iteration gains less than `tolerance` of its cost.

    `small_cost` is added to the cost for that test, so that trifles are not polished.
    """

    needs_residuals = True

    def __init__(
        self, starts: Array32, tolerance: float = 1e-3, nudge: float = 2e-3, small_cost: float = 0.0
    ) -> None:
        self._points = np.minimum(np.maximum(starts, -1.0), 1.0, dtype=np.float32)
        self._tolerance, self._nudge, self._small_cost = tolerance, nudge, float(small_cost)
        # Later points are winning trials, and have been flown already.
        self._asked = np.concatenate((_neighbours(self._points, nudge), self._points))
        self._costs = self._centres = np.empty(0, np.float32)
        self._is_trying = False

    @property
    def finished(self) -> bool:
        return not len(self._points)

    def ask(self) -> Array32:
        return self._asked

    def tell(self, scores: Scores) -> None:
        if self._is_trying:
            self._points, self._costs, self._centres = _still_gaining(
                self._asked, *scores, self._costs, self._tolerance, self._small_cost
            )
            self._asked = _neighbours(self._points, self._nudge)
        else:
            if not len(self._costs):
                points = slice(self._points.size, len(self._asked))
                self._costs = scores.costs[points]
                self._centres = scores.residuals[:, points].T.copy()
            self._asked = damped_steps(self._points, self._centres, self._asked, scores.residuals)
        self._is_trying = not self._is_trying


@compiled
def _neighbours(points: Array32, nudge: float) -> Array32:
    """Each point once for each parameter, with that one nudged toward the middle of the box."""
    starts, size = points.shape
    population = np.empty((starts * size, size), np.float32)
    for start in range(starts):
        for nudged in range(size):
            row = population[start * size + nudged]
            for at in range(size):
                row[at] = points[start, at]
            row[nudged] -= math.copysign(nudge, row[nudged])
    return population


@compiled
def _still_gaining(
    trials: Array32,
    costs: Array32,
    residuals: Array32,
    before: Array32,
    tolerance: float,
    small_cost: float,
) -> tuple[Array32, Array32, Array32]:
    """The best trial of each start that gained enough, with its cost and residuals."""
    points = np.empty((len(before), trials.shape[1]), np.float32)
    after = np.empty(len(before), np.float32)
    centres = np.empty((len(before), len(residuals)), np.float32)
    kept = 0
    for start in range(len(before)):
        best = start * LANES
        for trial in range(best, best + LANES):
            best = trial if costs[trial] < costs[best] else best
        if costs[best] < (1.0 - tolerance) * (before[start] - tolerance * small_cost):
            for at in range(trials.shape[1]):
                points[kept, at] = trials[best, at]
            for row in range(len(residuals)):
                centres[kept, row] = residuals[row, best]
            after[kept] = costs[best]
            kept += 1
    return points[:kept], after[:kept], centres[:kept]
