"""Multi-start Gauss-Newton in a box, laid out to fill the lanes.

Rounds alternate. One flies each start and its neighbours, for a finite-difference Jacobian. The
next flies a Levenberg-Marquardt step for each of LANES dampings, so no damping is ever tuned.
"""

import math

import numpy as np

from limphome.arrays import Array32
from limphome.compiled import compiled, inlined
from limphome.lanes import LANES, below, load, spread, store
from limphome.planning.rollouts import Scores

_DAMPINGS = np.geomspace(3e-7, 10.0, LANES).astype(np.float32)  # times the curvature
_BOUND_STIFFNESS = 1e3  # likewise
_BOUND_ROUNDS = 4


class GaussNewton:
    """A start is dropped once an iteration gains less than `tolerance` of its cost.

    `small_cost` is added to the cost for that test, so that trifles are not polished.
    """

    def __init__(
        self, starts: Array32, tolerance: float = 1e-3, nudge: float = 2e-3, small_cost: float = 0.0
    ) -> None:
        self._points = np.clip(starts, -1.0, 1.0).astype(np.float32)
        self._tolerance, self._nudge = tolerance, nudge
        self._least_gain = tolerance * small_cost
        self._costs = np.full(len(starts), np.inf, np.float32)
        self._asked = _neighbours(self._points, nudge)
        self.needs_residuals = True

    @property
    def finished(self) -> bool:
        return not len(self._points)

    def ask(self) -> Array32:
        return self._asked

    def tell(self, scores: Scores) -> None:
        if self.needs_residuals:
            self._costs = scores.costs[:: self._points.shape[1] + 1]
            self._asked = _damped_steps(self._points, self._asked, scores.residuals, _DAMPINGS)
        else:
            self._points = _still_gaining(
                self._asked, scores.costs, self._costs - self._least_gain, self._tolerance
            )
            self._asked = _neighbours(self._points, self._nudge)
        self.needs_residuals = not self.needs_residuals


@compiled
def _neighbours(points: Array32, nudge: float) -> Array32:
    """Each point, then one copy for each parameter, nudged toward the middle of the box."""
    starts, size = points.shape
    population = np.empty((starts * (size + 1), size), np.float32)
    for row in range(len(population)):
        start, nudged = divmod(row, size + 1)
        for at in range(size):
            population[row, at] = points[start, at]
        if nudged:
            population[row, nudged - 1] -= math.copysign(nudge, points[start, nudged - 1])
    return population


@compiled
def _still_gaining(trials: Array32, costs: Array32, before: Array32, tolerance: float) -> Array32:
    points = np.empty((len(before), trials.shape[1]), np.float32)
    kept = 0
    for start in range(len(before)):
        best = start * LANES
        for trial in range(best, best + LANES):
            best = trial if costs[trial] < costs[best] else best
        if costs[best] < (1.0 - tolerance) * before[start]:
            for at in range(trials.shape[1]):
                points[kept, at] = trials[best, at]
            kept += 1
    return points[:kept]


@compiled
def _damped_steps(
    points: Array32, neighbours: Array32, residuals: Array32, dampings: Array32
) -> Array32:
    starts, size = points.shape
    width = (size // LANES + 1) * LANES
    differences = np.zeros((len(residuals), width), np.float32)
    products = np.empty((width, width), np.float32)
    per_nudge = np.empty(size + 1, np.float32)
    factor = np.empty((size * size, LANES), np.float32)
    step = np.empty((size, LANES), np.float32)
    diagonal = np.empty((size, LANES), np.float32)
    trials = np.empty((starts * LANES, size), np.float32)
    for start in range(starts):
        first = start * (size + 1)
        rows = 0
        for row in range(len(residuals)):
            centre = residuals[row, first]
            moves = np.float32(0.0)
            for at in range(size):
                differences[rows, at] = residuals[row, first + 1 + at] - centre
                moves += abs(differences[rows, at])
            differences[rows, size] = centre
            rows += int(0.0 < moves < 1e15)  # leaves out rows that are constant, or that diverged
        _lower_products(differences, rows, size + 1, products)

        per_nudge[size] = 1.0
        for at in range(size):
            per_nudge[at] = 1.0 / (neighbours[first + 1 + at, at] - points[start, at])
        for row in range(size + 1):
            for at in range(min(row + 1, size)):
                products[row, at] *= per_nudge[row] * per_nudge[at]
        _solve_in_box(products, points[start], dampings, factor, diagonal, step)
        for lane in range(LANES):
            for at in range(size):
                moved = points[start, at] + step[at, lane]
                inside = min(max(moved, -1.0), 1.0) if abs(moved) < 1e9 else points[start, at]
                trials[start * LANES + lane, at] = inside
    return trials


@inlined
def _lower_products(matrix: Array32, rows: int, columns: int, products: Array32) -> None:
    """The lower triangle of matrixᵀ matrix, four rows at a time to keep the multipliers busy."""
    blocks = matrix.shape[1] // LANES
    for i in range(0, columns, 4):
        for block in range(i // LANES + 1):
            a = b = c = d = spread(0.0)
            for row in range(rows):
                values = load(matrix, row * blocks + block)
                a += matrix[row, i] * values
                b += matrix[row, i + 1] * values
                c += matrix[row, i + 2] * values
                d += matrix[row, i + 3] * values
            for offset, total in enumerate((a, b, c, d)):
                store(products, (i + offset) * blocks + block, total)


@inlined
def _solve_in_box(
    normal: Array32,
    point: Array32,
    dampings: Array32,
    factor: Array32,
    diagonal: Array32,
    step: Array32,
) -> None:
    """A step for each damping. `normal` holds JᵀJ, and Jᵀr in the row after it.

    A parameter that leaves the box is tied to its bound by a stiff spring, and the system is
    solved again. One that pulls back inside is let go: a primal-dual active-set method.
    """
    size = len(point)
    mean = 1e-20
    for at in range(size):
        mean += normal[at, at] / size
        store(step, at, -normal[size, at] if abs(point[at]) == 1.0 else 0.0)
    for _ in range(_BOUND_ROUNDS):
        for at in range(size):
            curvature = normal[at, at] + 0.03 * mean
            high, low = 1.0 - point[at], -1.0 - point[at]
            over = below(high, load(step, at)) * (_BOUND_STIFFNESS * curvature)
            under = below(load(step, at), low) * (_BOUND_STIFFNESS * curvature)
            store(diagonal, at, normal[at, at] + curvature * load(dampings, 0) + over + under)
            store(step, at, over * high + under * low - normal[size, at])
        _cholesky_solve(normal, diagonal, factor, step)


@inlined
def _cholesky_solve(matrix: Array32, diagonal: Array32, factor: Array32, x: Array32) -> None:
    """Solves in place, with each lane's own diagonal. The factor's diagonal is kept inverted."""
    size = len(x)
    for i in range(size):
        pivot, value = load(diagonal, i), load(x, i)
        for j in range(i):
            even, odd = spread(matrix[i, j]), spread(0.0)
            for k in range(0, j - 1, 2):
                even -= load(factor, i * size + k) * load(factor, j * size + k)
                odd -= load(factor, i * size + k + 1) * load(factor, j * size + k + 1)
            if j % 2:
                even -= load(factor, i * size + j - 1) * load(factor, j * size + j - 1)
            entry = (even + odd) * load(factor, j * size + j)
            store(factor, i * size + j, entry)
            pivot -= entry * entry
            value -= entry * load(x, j)
        inverse = 1.0 / math.sqrt(max(pivot, 1e-7 * load(diagonal, i)))
        store(factor, i * size + i, inverse)
        store(x, i, value * inverse)
    for i in range(size - 1, -1, -1):
        value = load(x, i) * load(factor, i * size + i)
        store(x, i, value)
        for k in range(i):
            store(x, k, load(x, k) - load(factor, i * size + k) * value)
