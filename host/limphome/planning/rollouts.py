"""The fast kernel: flies a population of policies through the model, LANES at a time.

A policy and a cost are NamedTuples whose methods are compiled into the kernel; see
`Policy` and `Cost`. Everything is float32, so keep positions near the origin.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from limphome.arrays import Array, Array32, Indices
from limphome.compiled import compiled, inline_method, inlined
from limphome.lanes import LANES, load, spread, store
from limphome.model.dynamics import PLANAR_AXES, Dynamics
from limphome.model.equations import BIAS_WRENCH, Body, Motion, add6, constrained, six_at
from limphome.model.integrators import exponential_step
from limphome.model.simulator import lag_remaining, lag_remaining_mean
from limphome.model.state import STATE_SIZE

_MEMORY_ROWS = 8
_LANE_STEPS_PER_THREAD = 40_000  # below this, waking a thread costs more than it saves

# Columns of Thrusters.table.
WRENCH, LOW_N, HIGH_N, START_N = 0, 6, 7, 8


class Thrusters(NamedTuple):
    """The thrusters that a search can use."""

    table: Array32  # (usable, 9): wrench per newton, range, and force at the start
    lag: Array32  # (steps, usable, 2): the gap to the demand left on average, and at the end


class Flight(NamedTuple):
    """All that a rollout needs besides policy and cost."""

    body: Body
    thrusters: Thrusters
    start: Array32  # a model state
    step_s: Array32  # (steps,)


class Policy(Protocol):
    """Turns parameters into thrust. Arrays of lanes are (rows, LANES): use `load` and `store`."""

    def parameter_count(self) -> int:
        """Each parameter lies between -1 and 1. Called from Python only."""

    def demand(
        self, flight: Flight, parameters: Array32, step: int, motion: Motion, demand_n: Array32
    ) -> None:
        """Store each usable thruster's force for this step; the kernel clips it to its range."""


class Cost(Protocol):
    """A sum of squared residuals, which lets Gauss-Newton minimise any cost."""

    def residual_count(self) -> int:
        """Called from Python only."""

    def observe(
        self,
        flight: Flight,
        step: int,
        motion: Motion,
        demand_n: Array32,
        residuals: Array32,
        memory: Array32,
    ) -> bool:
        """See the state after a step. Return False once no lane needs to fly on.

        `residuals` and the eight rows of `memory` are zero when a rollout starts.
        """


inline_method(Policy.demand)
inline_method(Cost.observe)


def usable_thrusters(dynamics: Dynamics) -> Indices:
    """Those whose force can be varied, and acts on an axis that moves."""
    return _usable(
        dynamics.wrench_per_n, dynamics.force_low_n, dynamics.force_high_n, dynamics.planar
    )


def idle_force_n(dynamics: Dynamics) -> Array:
    """Each thruster's force when left alone: zero, unless it is stuck."""
    return np.minimum(np.maximum(dynamics.force_low_n, 0.0), dynamics.force_high_n)


def make_flight(
    dynamics: Dynamics, start: Array, step_s: Array, start_force_n: Array | None = None
) -> Flight:
    usable = usable_thrusters(dynamics)
    force_n = np.zeros(len(dynamics.lag_s)) if start_force_n is None else start_force_n
    columns = dynamics.wrench_per_n, (dynamics.force_low_n, dynamics.force_high_n, force_n)
    table = np.concatenate(columns, dtype=np.float32).T.take(usable, axis=0)
    body = dynamics.leanest_body()
    fixed_n = idle_force_n(dynamics)
    fixed_n[usable] = 0.0
    body.values[BIAS_WRENCH:] += dynamics.wrench_per_n @ fixed_n
    thrusters = Thrusters(table, _lag_table(dynamics.lag_s[usable], step_s))
    return Flight(body, thrusters, start.astype(np.float32), step_s.astype(np.float32))


class Scores(NamedTuple):
    costs: Array32  # (population,); infinite where a rollout diverged
    residuals: Array32  # (rows, population padded to whole lanes); no rows unless asked for


class Trace(NamedTuple):
    states: Array32  # (steps flown + 1, 13)
    demand_n: Array32  # (steps flown, usable)


@dataclass(frozen=True)
class Problem:
    """What an optimizer minimises."""

    flight: Flight
    policy: Policy
    cost: Cost

    def score(self, population: Array32, keep_residuals: bool = False) -> Scores:
        """Fly each row of `population`; large ones are shared among the cores."""
        count = len(population)
        blocks = -(-count // LANES)
        rows = self.cost.residual_count()
        costs = np.empty(blocks * LANES, np.float32)
        residuals = np.empty((rows if keep_residuals else 0, blocks * LANES), np.float32)
        population = np.ascontiguousarray(population, np.float32)
        arguments = (
            self.flight,
            self.policy,
            self.cost,
            rows,
            population,
            costs,
            residuals,
            _NO_TRACE,
        )
        shares = min(_cores(), blocks, count * len(self.flight.step_s) // _LANE_STEPS_PER_THREAD)
        if shares < 2:
            _fly_blocks(*arguments, 0, blocks)
        else:
            edges = [blocks * share // shares for share in range(shares + 1)]
            spans = list(zip(edges, edges[1:], strict=False))  # noqa: RUF007
            others = [_pool(os.getpid()).submit(_fly_blocks, *arguments, *s) for s in spans[1:]]
            _fly_blocks(*arguments, *spans[0])
            for other in others:
                other.result()
        return Scores(costs[:count], residuals)

    def trace(self, parameters: Array32 | Sequence[float]) -> Trace:
        """One policy's states and demands, up to where the cost ends its flight."""
        flight = self.flight
        trace = np.empty((len(flight.step_s), STATE_SIZE + len(flight.thrusters.table)), np.float32)
        flown = _fly_blocks(
            flight, self.policy, self.cost, self.cost.residual_count(),
            np.array([parameters], np.float32), np.empty(LANES, np.float32), _NO_TRACE, trace, 0, 1,
        )  # fmt: skip
        states = np.concatenate((flight.start[None], trace[:flown, :STATE_SIZE]))
        return Trace(states, trace[:flown, STATE_SIZE:])


_NO_TRACE = np.empty((0, 0), np.float32)


@cache
def _cores() -> int:
    from numba import config

    return int(config.NUMBA_NUM_THREADS)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One a process, because a fork inherits the pool without its threads."""
    return ThreadPoolExecutor(_cores() - 1, thread_name_prefix="rollouts")


@compiled
def _usable(wrench_per_n: Array, low_n: Array, high_n: Array, planar: bool) -> Indices:
    usable, count = np.empty(len(low_n), np.int64), 0
    for at in range(len(low_n)):
        acts = False
        for axis in range(6):
            acts |= wrench_per_n[axis, at] != 0.0 and (not planar or axis in PLANAR_AXES)
        usable[count] = at
        count += acts and high_n[at] > low_n[at]
    return usable[:count]


@compiled
def _lag_table(lag_s: Array, step_s: Array) -> Array32:
    table = np.empty((len(step_s), len(lag_s), 2), np.float32)
    for at in range(len(lag_s)):
        left_mean = left = 0.0
        for step in range(len(step_s)):
            if step == 0 or step_s[step] != step_s[step - 1]:
                left_mean = lag_remaining_mean(lag_s[at], step_s[step])
                left = lag_remaining(lag_s[at], step_s[step])
            table[step, at, 0], table[step, at, 1] = left_mean, left
    return table


@inlined
def _spread_start(s: Array32) -> Motion:
    return (
        (spread(s[0]), spread(s[1]), spread(s[2])),
        (spread(s[3]), spread(s[4]), spread(s[5]), spread(s[6])),
        (spread(s[7]), spread(s[8]), spread(s[9]), spread(s[10]), spread(s[11]), spread(s[12])),
    )


@inlined
def _step(flight: Flight, step: int, motion: Motion, demand_n: Array32, force_n: Array32) -> Motion:
    table, lag = flight.thrusters
    zero = spread(0.0)
    wrench = add6(
        (zero, zero, zero, zero, zero, zero), 1.0, six_at(flight.body.values, BIAS_WRENCH)
    )
    for at in range(len(table)):
        wanted_n = min(max(load(demand_n, at), table[at, LOW_N]), table[at, HIGH_N])
        gap_n = load(force_n, at) - wanted_n
        store(demand_n, at, wanted_n)
        store(force_n, at, wanted_n + gap_n * lag[step, at, 1])
        wrench = add6(wrench, wanted_n + gap_n * lag[step, at, 0], six_at(table[at], WRENCH))
    return exponential_step(flight.body, motion, wrench, spread(flight.step_s[step]))


@compiled
def _fly_blocks(
    flight: Flight,
    policy: Policy,
    cost: Cost,
    residual_count: int,
    population: Array32,
    costs: Array32,
    all_residuals: Array32,
    trace: Array32,
    first_block: int,
    end_block: int,
) -> int:
    """Returns how many steps the last block flew."""
    count, size = population.shape
    usable = len(flight.thrusters.table)
    parameters = np.empty((size, LANES), np.float32)
    residuals = np.empty((residual_count, LANES), np.float32)
    memory = np.empty((_MEMORY_ROWS, LANES), np.float32)
    demand_n = np.empty((usable, LANES), np.float32)
    force_n = np.empty((usable, LANES), np.float32)
    lanes_of_state = np.empty((STATE_SIZE, LANES), np.float32)
    flown = 0
    for block in range(first_block, end_block):
        for lane in range(LANES):
            candidate = min(block * LANES + lane, count - 1)
            for at in range(size):
                parameters[at, lane] = population[candidate, at]
        for row in range(residual_count):
            store(residuals, row, 0.0)
        for row in range(_MEMORY_ROWS):
            store(memory, row, 0.0)
        for at in range(usable):
            store(force_n, at, flight.thrusters.table[at, START_N])

        motion = constrained(flight.body, _spread_start(flight.start))
        for step in range(len(flight.step_s)):
            policy.demand(flight, parameters, step, motion, demand_n)
            motion = constrained(flight.body, _step(flight, step, motion, demand_n, force_n))
            flown = step + 1
            if len(trace):
                for at, value in enumerate(motion[0] + motion[1] + motion[2]):
                    store(lanes_of_state, at, value)
                    trace[step, at] = lanes_of_state[at, 0]
                for at in range(usable):
                    trace[step, STATE_SIZE + at] = demand_n[at, 0]
            if not cost.observe(flight, step, motion, demand_n, residuals, memory):
                break

        total = spread(0.0)
        for row in range(residual_count):
            total += load(residuals, row) * load(residuals, row)
        store(costs, block, total)
        for row in range(len(all_residuals)):
            store(all_residuals[row], block, load(residuals, row))
    # On the bits, because code built for speed may assume that no float is NaN.
    bits = costs.view(np.int32)
    for at in range(first_block * LANES, end_block * LANES):
        bits[at] = min(bits[at] & 0x7FFFFFFF, 0x7F800000)
    return flown
