"""Levenberg-Marquardt steps inside the box from -1 to 1, with a different damping in each lane."""

import math

import numpy as np

from limphome.arrays import Array32, Indices
from limphome.compiled import compiled, inlined
from limphome.lanes import LANES, any_lane, below, load, spread, store

_DAMPINGS = np.geomspace(3e-7, 10.0, LANES).astype(np.float32)  # times the curvature
_BOUND_STIFFNESS = 1e3  # likewise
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
    factor = np.empty((_row_start(size // 4 * 4 + 4), LANES), np.float32)
    work = np.empty((4, size, LANES), np.float32)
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
                products[row, at] *= per_nudge[row] * per_nudge[at]
        _solve_in_box(products, points[start], factor, work)
        for lane in range(LANES):
            for at in range(size):
                moved = points[start, at] + work[0, at, lane]
                inside = min(max(moved, -1.0), 1.0) if abs(moved) < 1e9 else points[start, at]
                trials[start * LANES + lane, at] = inside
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
def _solve_in_box(normal: Array32, point: Array32, factor: Array32, work: Array32) -> None:
    """Leaves a step for each damping in work[0]. `normal` holds JᵀJ, and Jᵀr in the row after it.

    A parameter that leaves the box is tied to its bound by a stiff spring, and the system is
    solved again. One that pulls back inside is let go: a primal-dual active-set method.
    """
    size, step, diagonal, springs = len(point), work[0], work[1], work[2]
    mean = 1e-20
    for at in range(size):
        mean += normal[at, at] / size
        store(step, at, -normal[size, at] if abs(point[at]) == 1.0 else 0.0)
        store(springs, at, 2.0)
    for _ in range(_BOUND_ROUNDS):
        changes = spread(0.0)
        for at in range(size):
            side = below(1.0 - point[at], load(step, at)) - below(load(step, at), -1.0 - point[at])
            changes += abs(side - load(springs, at))
            store(springs, at, side)
        if not any_lane(changes):
            return
        for at in range(size):
            curvature, side = normal[at, at] + 0.03 * mean, load(springs, at)
            stiffness = abs(side) * (_BOUND_STIFFNESS * curvature)
            store(diagonal, at, normal[at, at] + curvature * load(_DAMPINGS, 0) + stiffness)
            store(step, at, stiffness * (side - point[at]) - normal[size, at])
        _cholesky_solve(normal, diagonal, factor, work[3], step)


@inlined
def _row_start(row: int) -> int:
    """The factor is packed in panels of four rows, column by column, so a row's stride is 4."""
    panel = row >> 2
    return 8 * panel * (panel + 1) + (row & 3)


@inlined
def _cholesky_solve(
    matrix: Array32, diagonal: Array32, factor: Array32, inverse_pivots: Array32, x: Array32
) -> None:
    """Solves in place, with each lane's own diagonal. `x` is factored too, as one more row."""
    size = len(x)
    for i in range(0, size + 1, 4):
        for j in range(min(i + 4, size)):
            here = _row_start(i) + 4 * j
            for offset in range(4):
                store(factor, here + offset, matrix[i + offset, j])
            if j >= i:
                store(factor, here + j - i, load(diagonal, j))
            if i + 4 > size:
                store(factor, here + size - i, load(x, j))
            a, b = load(factor, here), load(factor, here + 1)
            c, d = load(factor, here + 2), load(factor, here + 3)
            to_row_j = _row_start(j) - _row_start(i)
            for at in range(_row_start(i), here, 4):
                other = load(factor, at + to_row_j)
                a -= load(factor, at) * other
                b -= load(factor, at + 1) * other
                c -= load(factor, at + 2) * other
                d -= load(factor, at + 3) * other
            if j >= i:
                pivot = max((a, b, c, d)[j - i], 1e-7 * load(diagonal, j))
                store(inverse_pivots, j, 1.0 / math.sqrt(pivot))
            inverse = load(inverse_pivots, j)
            store(factor, here, a * inverse)
            store(factor, here + 1, b * inverse)
            store(factor, here + 2, c * inverse)
            store(factor, here + 3, d * inverse)
    for i in range(size):
        store(x, i, load(factor, _row_start(size) + 4 * i))
    for i in range(size - 1, -1, -1):
        value = load(x, i) * load(inverse_pivots, i)
        store(x, i, value)
        for k in range(i):
            store(x, k, load(x, k) - load(factor, _row_start(i) + 4 * k) * value)
