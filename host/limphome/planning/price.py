"""The modified Price algorithm: Algorithms 2 and 3 of Ahmadzadeh, Leonetti and Kormushev.

A controlled random search narrows a population down; a coordinate line search then refines its
best point. Both take one evaluation at a time, so the lanes are filled with independent chains.

The paper prints the centroid as a sum over j = 0…n, which includes the point being reflected.
We sum over j = 1…n, as does Liuzzi and Lucidi's own program of the method, ACRS. (Brachetti et
al., 1997, was not at hand.) With j = 0 included, the centroid is pulled toward the worst point.
"""

from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Array32, Indices
from limphome.compiled import compiled
from limphome.planning.rollouts import Scores

_SUFFICIENT, _EXPANSION, _CONTRACTION = 1e-6, 2.0, 0.5  # the paper's γ, δ and σ
# Line 13 draws again until the trial is in the box. With many parameters that can take for ever,
# so the last of this many draws is clipped.
_DRAWS = 20

RANDOM_SEARCH, POLLING, EXPANDING, DONE = range(4)


class _Chains(NamedTuple):
    """Each array has one row for each chain."""

    points: Array32  # (chains, population, parameters)
    costs: Array
    first_range: Array  # of the first population's costs
    phase: Indices
    evaluations: Indices
    trial: Array32
    best: Array32
    best_cost: Array
    base: Array32  # the line search's y, where the present direction starts
    base_cost: Array
    steps: Array  # (chains, 2 × parameters): along each axis, then against each
    direction: Indices


class Price:
    """A `known` good point joins each chain's first population.

    The random search ends when the population's costs lie within `cost_range`, or after
    `random_evaluations` in a chain; the line search, when no step is above `least_step`.
    """

    needs_residuals = False

    def __init__(
        self,
        size: int,
        chains: int,
        random: np.random.Generator,
        *,
        known: Array32 | None = None,
        population: int | None = None,
        cost_range: float = 1e-2,
        random_evaluations: int | None = None,
        least_step: float = 1e-3,
    ) -> None:
        count = max(population or 16 + 3 * size, size + 1)
        points = random.uniform(-1.0, 1.0, (chains, count, size)).astype(np.float32)
        if known is not None:
            points[:, 0] = np.clip(known, -1.0, 1.0)
        self._random = random
        self._limits = float(cost_range), random_evaluations or 40 * count, float(least_step)
        trial, best, base = (points[:, 0].copy() for _ in range(3))
        self._chains = _Chains(
            points=points,
            costs=np.empty((chains, count)),
            first_range=np.zeros(chains),
            phase=np.full(chains, RANDOM_SEARCH),
            evaluations=np.zeros(chains, np.int64),
            trial=trial,
            best=best,
            best_cost=np.full(chains, np.inf),
            base=base,
            base_cost=np.zeros(chains),
            steps=np.zeros((chains, 2 * size)),
            direction=np.zeros(chains, np.int64),
        )
        self.best, self.best_costs = best, self._chains.best_cost
        self.evaluations, self.phases = self._chains.evaluations, self._chains.phase
        self._asked = points[:, 0].copy()

    @property
    def finished(self) -> bool:
        return not len(self._asked)

    def ask(self) -> Array32:
        """One point for each chain that still runs, so that no round takes long."""
        return self._asked

    def tell(self, scores: Scores) -> None:
        _advance(self._chains, scores.costs, self._random, *self._limits)
        self._asked = self._chains.trial[self.phases != DONE]


@compiled
def reflection(
    points: Array32, costs: Array, family: Indices, first_range: float, trial: Array32
) -> None:
    """Lines 10 and 11: reflect the family's worst, family[0], in the others' weighted centroid."""
    lowest, highest = costs[0], costs[0]
    for cost in costs:
        lowest, highest = min(lowest, cost), max(highest, cost)
    size = len(trial)
    phi = size * (highest - lowest) ** 2 / first_range + 1e-300
    total = 0.0
    for member in family[1:]:
        total += 1.0 / (costs[member] - lowest + phi)
    mean_cost = 0.0
    trial[:] = 0.0
    for member in family[1:]:
        weight = 1.0 / (costs[member] - lowest + phi) / total
        mean_cost += weight * costs[member]
        for at in range(size):
            trial[at] += np.float32(weight) * points[member, at]
    alpha = 1.0 - (costs[family[0]] - mean_cost) / (highest - lowest + phi)
    for at in range(size):
        trial[at] -= alpha * (points[family[0], at] - trial[at])


@compiled
def _advance(
    chains: _Chains,
    costs: Array32,
    random: np.random.Generator,
    cost_range: float,
    random_evaluations: int,
    least_step: float,
) -> None:
    """Give each running chain its trial's cost, and have it choose the next trial."""
    count, size = chains.points.shape[1:]
    told = 0
    for chain in range(len(chains.phase)):
        if chains.phase[chain] == DONE:
            continue
        cost = min(float(costs[told]), 1e30)
        told += 1
        chains.evaluations[chain] += 1
        done = chains.evaluations[chain]
        trial, population = chains.trial[chain], chains.costs[chain]
        if chains.phase[chain] != RANDOM_SEARCH:
            _judge_step(chains, chain, cost, least_step)
        else:
            place = done - 1 if done <= count else _extremes(population)[1]
            if done <= count or cost < population[place]:  # lines 4 and 17 to 22
                population[place] = cost
                _copy(trial, chains.points[chain, place])
            if cost < chains.best_cost[chain]:
                chains.best_cost[chain] = cost
                _copy(trial, chains.best[chain])
            if done < count:
                _copy(chains.points[chain, done], trial)
                continue
            lowest, highest = _extremes(population)
            spread = population[highest] - population[lowest]
            if done == count:
                chains.first_range[chain] = spread
            if spread > cost_range and done < random_evaluations:
                _draw_trial(chains, chain, random)
                continue
            _start_line_search(chains, chain, least_step)

        direction = chains.direction[chain]
        step = chains.steps[chain, direction] * (1.0 if direction < size else -1.0)
        step *= _EXPANSION if chains.phase[chain] == EXPANDING else 1.0
        _copy(chains.base[chain], trial)
        trial[direction % size] = min(max(trial[direction % size] + step, -1.0), 1.0)


@compiled
def _copy(source: Array32, target: Array32) -> None:
    """Slice assignment would take seconds more to compile."""
    for at in range(len(source)):
        target[at] = source[at]


@compiled
def _extremes(values: Array) -> tuple[int, int]:
    lowest = highest = 0
    for at in range(len(values)):
        lowest = at if values[at] < values[lowest] else lowest
        highest = at if values[at] > values[highest] else highest
    return lowest, highest


@compiled
def _draw_trial(chains: _Chains, chain: int, random: np.random.Generator) -> None:
    """Lines 9 to 13."""
    points, costs, trial = chains.points[chain], chains.costs[chain], chains.trial[chain]
    count, size = points.shape
    order = np.arange(count)
    for _ in range(_DRAWS):
        for at in range(size + 1):
            other = at + int(random.random() * (count - at))
            order[at], order[other] = order[other], order[at]
            if costs[order[at]] > costs[order[0]]:
                order[at], order[0] = order[0], order[at]
        reflection(points, costs, order[: size + 1], chains.first_range[chain], trial)
        outside = False
        for at in range(size):
            outside |= abs(trial[at]) > 1.0
            trial[at] = min(max(trial[at], -1.0), 1.0)
        if not outside:
            return


@compiled
def _start_line_search(chains: _Chains, chain: int, least_step: float) -> None:
    """Equation 3: each step starts at half the median distance from the best point."""
    points = chains.points[chain]
    count = len(points)
    distances = np.empty(count)
    for member in range(count):
        squared = 0.0
        for at in range(points.shape[1]):
            squared += (points[member, at] - chains.best[chain, at]) ** 2
        place = member
        while place and distances[place - 1] > squared**0.5:  # np.median compiles for 3 s
            distances[place] = distances[place - 1]
            place -= 1
        distances[place] = squared**0.5
    step = (distances[(count - 1) // 2] + distances[count // 2]) / 4
    chains.steps[chain, :] = step
    _copy(chains.best[chain], chains.base[chain])
    chains.base_cost[chain] = chains.best_cost[chain]
    chains.phase[chain] = POLLING if step > least_step else DONE


@compiled
def _judge_step(chains: _Chains, chain: int, cost: float, least_step: float) -> None:
    """Algorithm 3, from one evaluation to the next."""
    steps, direction = chains.steps[chain], chains.direction[chain]
    expanding = chains.phase[chain] == EXPANDING
    step = steps[direction] * (_EXPANSION if expanding else 1.0)
    sufficient = cost <= chains.base_cost[chain] - _SUFFICIENT * step**2
    if sufficient and cost < chains.best_cost[chain]:  # lines 7 and 10
        steps[direction] = step
        _copy(chains.trial[chain], chains.best[chain])
        chains.best_cost[chain] = cost
        chains.phase[chain] = EXPANDING
        return
    if not expanding:
        steps[direction] *= _CONTRACTION
    _copy(chains.best[chain], chains.base[chain])
    chains.base_cost[chain] = chains.best_cost[chain]
    chains.direction[chain] = (direction + 1) % len(steps)
    converged = chains.direction[chain] == 0 and steps[_extremes(steps)[1]] <= least_step
    chains.phase[chain] = DONE if converged else POLLING
