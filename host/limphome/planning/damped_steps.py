"""Levenberg-Marquardt steps inside the box from -1 to 1: LANES trials, from timid to bold.

A few dampings are solved for. The other trials lie on the straight lines between their steps.
"""

import math

import numpy as np

from limphome.arrays import Array32, Indices
from limphome.compiled import compiled, inlined
from limphome.lanes import LANES, load, spread, store

_DAMPINGS = np.array([1.0, 3e-2, 1e-3, 1e-5], np.float32)  # times the curvature
_SHARES = np.array([0.1, 0.25, 0.5, 1.0], np.float32)  # of the way from the step before
_BOUND_STIFFNESS = 1e3  # times the curvature
_BOUND_ROUNDS = 4


@compiled
def damped_steps(
    points: Array32, centres: Array32, neighbours: Array32, residuals: Array32
) -> Array32:
    """LANES trials for each point.

    `centres` has a row of residuals for each point. `neighbours` has each point once for each
    parameter, with that one nudged, and `residuals` has a column for each neighbour.
    """
    starts, size = points.shape
    width = (size // LANES + 1) * LANES
    differences = np.zeros((len(residuals), width), np.float32)
    touched = np.empty(len(residuals), np.int64)
    products = np.zeros((width, width), np.float32)
    per_nudge = np.empty(size + 1, np.float32)
    normal = np.zeros((width, width), np.float32)
    factor = np.empty((width, width), np.float32)
    work = np.empty((4, size), np.float32)
    steps = np.zeros((len(_DAMPINGS) + 1, size), np.float32)
    trials = np.empty((starts * LANES, size), np.float32)
    for start in range(starts):
        first = start * size
        rows = 0
        for row in range(len(residuals)):
            centre, moves = centres[start, row], np.float32(0.0)
            nudged, changes = residuals[row, first : first + size], differences[rows]
            for at in range(size):
                changes[at] = nudged[at] - centre
                moves += abs(nudged[at] - centre)
            changes[size] = centre
            rows += int(0.0 < moves < 1e15)  # leaves out rows that are constant, or that diverged
        _lower_products(differences, rows, size + 1, touched, products)

        per_nudge[size] = 1.0
        for at in range(size):
            per_nudge[at] = 1.0 / (neighbours[first + at, at] - points[start, at])
        for row in range(size + 1):
            for at in range(min(row + 1, size)):
                normal[at, row] = products[row, at] * (per_nudge[row] * per_nudge[at])
        point = points[start]
        _solve_in_box(normal, point, factor, work, steps)
        for lane in range(LANES):
            which, share = lane // len(_SHARES), _SHARES[lane % len(_SHARES)]
            timid, bold, trial = steps[which], steps[which + 1], trials[start * LANES + lane]
            for at in range(size):
                moved = point[at] + timid[at] + share * (bold[at] - timid[at])
                trial[at] = min(max(moved, -1.0), 1.0) if abs(moved) < 1e9 else point[at]
    return trials


@inlined
def _lower_products(
    matrix: Array32, rows: int, columns: int, touched: Indices, products: Array32
) -> None:
    """The lower triangle of matrixᵀ matrix, four rows at a time to keep the multipliers busy."""
    blocks = matrix.shape[1] // LANES
    for i in range(0, columns, 4):
        count = 0
        for row in range(rows):  # most are zero here: no knot changes what came before it
            touched[count] = row
            total = abs(matrix[row, i]) + abs(matrix[row, i + 1]) + abs(matrix[row, i + 2])
            count += total + abs(matrix[row, i + 3]) > 0.0
        for block in range(i // LANES + 1):
            a = b = c = d = spread(0.0)
            for at in range(count):
                index = np.uint64(touched[at])  # unsigned, which spares the test for a negative one
                values = load(matrix[index], block)
                a += matrix[index, i] * values
                b += matrix[index, i + 1] * values
                c += matrix[index, i + 2] * values
                d += matrix[index, i + 3] * values
            for offset, product in enumerate((a, b, c, d)):
                store(products, (i + offset) * blocks + block, product)


@inlined
def _solve_in_box(
    normal: Array32, point: Array32, factor: Array32, work: Array32, steps: Array32
) -> None:
    """Fills steps[1:], a row for each damping. `normal` holds JᵀJ, and Jᵀr in the column after it.

    A parameter that leaves the box is tied to its bound by a stiff spring, and the system is
    solved again. One that pulls back inside is let go: a primal-dual active-set method.
    """
    size, gradient, sides, added, pivots = len(point), work[0], work[1], work[2], work[3]
    mean = np.float32(1e-20)
    for at in range(size):
        mean += normal[at, at] / np.float32(size)
        gradient[at] = normal[at, size]
        sides[at] = point[at] if abs(point[at]) == 1.0 and gradient[at] * point[at] < 0.0 else 0.0
    for which in range(len(_DAMPINGS)):
        step = steps[which + 1]
        for _ in range(_BOUND_ROUNDS):
            for at in range(size):
                curvature = normal[at, at] + 0.03 * mean
                stiffness = abs(sides[at]) * (_BOUND_STIFFNESS * curvature)
                added[at] = curvature * _DAMPINGS[which] + stiffness
                normal[at, size] = stiffness * (sides[at] - point[at]) - gradient[at]
            _cholesky_solve(normal, added, factor, pivots, step)
            changes = 0
            for at in range(size):
                side = int(step[at] > 1.0 - point[at]) - int(step[at] < -1.0 - point[at])
                changes += side != sides[at]
                sides[at] = side
            if not changes:
                break


@inlined
def _cholesky_solve(
    matrix: Array32, added: Array32, factor: Array32, inverse_pivots: Array32, x: Array32
) -> None:
    """Solves an upper triangle, with `added` on its diagonal, for the column after it.

    Lanes left of the diagonal fill with junk, which nothing reads.
    """
    size, blocks = len(x), matrix.shape[1] // LANES
    for i in range(0, size, 4):
        for block in range(i // LANES, blocks):
            here = i * blocks + block
            a, b = load(matrix, here), load(matrix, here + blocks)
            c, d = load(matrix, here + 2 * blocks), load(matrix, here + 3 * blocks)
            for k in range(i):
                values = load(factor, k * blocks + block)
                a -= factor[k, i] * values
                b -= factor[k, i + 1] * values
                c -= factor[k, i + 2] * values
                d -= factor[k, i + 3] * values
            for offset, left in enumerate((a, b, c, d)):
                store(factor, here + offset * blocks, left)
        for row in range(i, min(i + 4, size)):
            pivot = factor[row, row] + added[row]
            for k in range(i, row):
                pivot -= factor[k, row] * factor[k, row]
            least = np.float32(1e-7) * (matrix[row, row] + added[row])
            inverse_pivots[row] = inverse = np.float32(1.0) / math.sqrt(max(pivot, least))
            for block in range(i // LANES, blocks):
                left = load(factor, row * blocks + block)
                for k in range(i, row):
                    left -= factor[k, row] * load(factor, k * blocks + block)
                store(factor, row * blocks + block, left * inverse)
    for row in range(size):
        x[row] = factor[row, size]
    for row in range(size - 1, -1, -1):
        known, weights, total = x[row + 1 :], factor[row, row + 1 :], x[row]
        for at in range(len(known)):
            total -= weights[at] * known[at]
        x[row] = total * inverse_pivots[row]
