"""The recovery paper's problem, and the searches that are compared on it."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Array32, Indices
from limphome.lanes import LANES
from limphome.model.simulator import fly
from limphome.model.state import ATTITUDE, LINEAR, POSITION, make_state, rotated_to_ned
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning.annealing import Annealing
from limphome.planning.controller import seen_from
from limphome.planning.forms import PolicyName, form_for_trip
from limphome.planning.gauss_newton import GaussNewton
from limphome.planning.path_cost import (
    PAPER_HORIZON_S,
    PAPER_RADIUS_M,
    PAPER_STEP_S,
    TEMPERATURE,
    VELOCITY_WEIGHT,
    path_cost,
    trip_knots_s,
)
from limphome.planning.price import Price
from limphome.planning.rollouts import Problem, make_flight, usable_thrusters
from limphome.planning.search import Search

FAILED = ("surge-port",)
TARGET_M = np.array([3.0, 0.0, 0.0])
PRICE, ANNEALING, DEFAULT = "Price", "Annealing", "Default"
DEFAULT_STARTS = 12
_STEP_S = np.full(round(PAPER_HORIZON_S / PAPER_STEP_S), PAPER_STEP_S)


@cache
def planar_girona500() -> Vehicle:
    vehicle = load_vehicle("girona500")
    return replace(vehicle, dynamics=replace(vehicle.dynamics, planar=True))


class Flight(NamedTuple):
    """A policy's thrust, flown in the accurate simulator until the paper's episode ends."""

    time_s: Array
    states: Array
    distance_m: float  # from the goal, at the end
    last_force_n: Array

    @property
    def velocity_ned_mps(self) -> Array:
        return rotated_to_ned(self.states[:, ATTITUDE], self.states[:, LINEAR])

    @property
    def speed_mps(self) -> float:
        return float(np.linalg.norm(self.states[-1, LINEAR]))


class Trip:
    """The paper's cost for one goal, in the plane, on the two thrusters that are left."""

    def __init__(
        self,
        policy: PolicyName,
        goal_m: Array = TARGET_M,
        *,
        after: Flight | None = None,
        goal_velocity_mps: Array | None = None,
        radius_m: float = PAPER_RADIUS_M,
        velocity_weight: float = VELOCITY_WEIGHT,
    ) -> None:
        self._dynamics = dynamics = planar_girona500().without(FAILED)
        self._goal_m = goal_m
        self._start = make_state() if after is None else after.states[-1]
        self._start_force_n = None if after is None else after.last_force_n
        offset_m = goal_m - self._start[POSITION]
        flight = make_flight(dynamics, seen_from(self._start, goal_m), _STEP_S, self._start_force_n)
        knot_s = trip_knots_s(dynamics, offset_m, PAPER_HORIZON_S)
        form = form_for_trip(policy, dynamics, offset_m, PAPER_HORIZON_S, knot_s)
        cost = path_cost(flight, goal_velocity_mps, radius_m, velocity_weight)
        self.problem = Problem(flight, form.policy(flight), cost)
        self.size = self.problem.policy.parameter_count()

    def fly(self, parameters: Array32) -> Flight:
        demand_n = self.problem.trace(parameters).demand_n
        force_n = np.zeros((len(demand_n) + 1, len(self._dynamics.lag_s)))
        force_n[:-1, usable_thrusters(self._dynamics)] = demand_n
        time_s = np.linspace(0.0, PAPER_STEP_S * len(demand_n), len(force_n))
        states = fly(self._dynamics, time_s, force_n, self._start, self._start_force_n)
        distance_m = float(np.linalg.norm(states[-1, POSITION] - self._goal_m))
        return Flight(time_s, states, distance_m, force_n[-2])


def paper_optimizer(
    method: str, trip: Trip, chains: int, random: np.random.Generator, patience: float = 500
) -> Price | Annealing:
    """From random points, as in the paper: no known good one is given."""
    if method == PRICE:
        return Price(trip.size, chains, random)
    starts = random.uniform(-1.0, 1.0, (chains, trip.size)).astype(np.float32)
    return Annealing(starts, random, TEMPERATURE, patience)


class Moment(NamedTuple):
    """A search's best so far."""

    time_s: float  # of processor time
    cost: float
    parameters: Array32
    evaluations: int


def improvements(method: str, trip: Trip, random: np.random.Generator) -> list[Moment]:
    """One run by itself: each gain in its best, and then its end."""
    began_s = time.process_time()
    moments: list[Moment] = []
    best, best_cost, done = np.zeros(trip.size, np.float32), math.inf, 0
    for search in _searches(method, trip, random):
        while not search.optimizer.finished:
            search.step()
            if search.best_cost < best_cost:
                best, best_cost = search.best, search.best_cost
                spent_s = time.process_time() - began_s
                moments.append(Moment(spent_s, best_cost, best, done + search.evaluations))
        done += search.evaluations
    return [*moments, Moment(time.process_time() - began_s, best_cost, best, done)]


def _searches(method: str, trip: Trip, random: np.random.Generator) -> Iterator[Search]:
    if method != DEFAULT:
        yield Search(paper_optimizer(method, trip, 1, random), trip.problem.score)
        return
    drawn = random.normal(0.0, 1.0, (4 * LANES, trip.size)).clip(-1.0, 1.0).astype(np.float32)
    # The likeliest first and one at a time, so that a good answer comes soonest.
    for at in trip.problem.score(drawn).costs.argsort()[:DEFAULT_STARTS]:
        yield Search(GaussNewton(drawn[at, None], tolerance=2e-3, nudge=1e-2), trip.problem.score)


@dataclass(frozen=True, eq=False)
class Runs:
    """Independent runs of one method on one policy."""

    costs: Array
    evaluations: Indices
    typical: Flight  # of the run with the median cost
    shared_s: float  # processor time a run, when all run side by side in the lanes
    alone_s: float  # the median time of a run by itself

    @property
    def median_cost(self) -> float:
        return float(np.median(self.costs))


def paper_runs(method: str, trip: Trip, count: int, random: np.random.Generator) -> Runs:
    alone_s = np.median([improvements(method, trip, random)[-1].time_s for _ in range(5)])
    began_s = time.process_time()
    optimizer = paper_optimizer(method, trip, count, random)
    Search(optimizer, trip.problem.score).run(math.inf)
    shared_s = (time.process_time() - began_s) / count
    typical = trip.fly(optimizer.best[optimizer.best_costs.argsort()[count // 2]])
    return Runs(optimizer.best_costs, optimizer.evaluations, typical, shared_s, float(alone_s))


def annealed_for(evaluations: float, trip: Trip, count: int, random: np.random.Generator) -> float:
    """Annealing's median cost when it is not stopped before this many evaluations."""
    optimizer = paper_optimizer(ANNEALING, trip, count, random, patience=math.inf)
    Search(optimizer, trip.problem.score).run(count * evaluations)
    return float(np.median(optimizer.best_costs))


def default_runs(histories: list[list[Moment]], trip: Trip) -> Runs:
    ends = sorted((history[-1] for history in histories), key=lambda moment: moment.cost)
    spent_s = float(np.median([end.time_s for end in ends]))
    return Runs(
        np.array([end.cost for end in ends]),
        np.array([end.evaluations for end in ends]),
        trip.fly(ends[len(ends) // 2].parameters),
        spent_s,
        spent_s,
    )


def time_to_cost_s(history: list[Moment], cost: float) -> float:
    return next((moment.time_s for moment in history if moment.cost <= cost), math.inf)
