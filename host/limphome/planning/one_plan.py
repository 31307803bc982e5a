"""One open-loop plan, from rest at the origin to rest at a goal."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Array32
from limphome.errors import InputError, find_name
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.simulator import fly
from limphome.model.state import LINEAR, POSITION, make_state
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning import goal_cost as costs
from limphome.planning.controller import Controller
from limphome.planning.forms import KNOTS, POLICIES, PolicyForm, PolicyName, form_for_trip
from limphome.planning.gauss_newton import GaussNewton
from limphome.planning.optimizers import OPTIMIZERS, OptimizerName, make_optimizer
from limphome.planning.rollouts import HIGH_N, LOW_N, Flight, Problem, make_flight, usable_thrusters
from limphome.planning.search import Search

REACHED_WITHIN_M = 0.2
REACHED_UNDER_MPS = 0.05
MAX_HORIZON_S = 3600.0
MAX_GOAL_M = 10_000.0

_SAMPLES = 2 * (KNOTS - 1)
_MAX_STEPS = 20_000
_GOOD_COST = 1.0  # at most 3 cm and 1 cm/s off, on the model
_ATTEMPTS = 12
_FIRST_PARAMETERS = 31  # with the start itself, two blocks of lanes
_THRUST_IN_HAND = 2.0
_ITERATIONS = 25
_HASTE = 1.3  # the first guess's speed, over the mean that the trip needs
_AXIS_WEIGHTS = np.array([1, 1, 1, 0.01, 0.01, 100])  # buoyancy rights a tilt, but not a turn
_LONGEST_FEEDBACK_STEP_S = 0.5
# Budgets of the optimizers that use no gradient.
_SAMPLING_ATTEMPTS = 3
_SAMPLES_PER_PARAMETER = 10_000
_SAMPLED_STEPS = 1e8


@dataclass(frozen=True, eq=False)
class Plan:
    """A forces table, and how it ends when the accurate simulator flies it."""

    reached: bool
    time_s: Array  # (rows,)
    force_n: Array  # (rows, thrusters), in the vehicle's order; a row holds until the next
    thruster_names: tuple[str, ...]
    cost: float
    evaluations: int
    final_distance_m: float
    final_speed_mps: float
    controller: Controller  # the policy behind the table


class _Trip(NamedTuple):
    vehicle: Vehicle
    dynamics: Dynamics
    goal_m: Array
    horizon_s: float
    optimizer: OptimizerName
    policy: PolicyName


class _Attempt(NamedTuple):
    allowed: Dynamics  # with the share of thrust that the search could use
    form: PolicyForm
    problem: Problem
    search: Search


def plan(
    vehicle: Vehicle | str | Path,
    goal_m: Sequence[float] | Array,
    failed: Iterable[str] = (),
    *,
    optimizer: str = "gauss-newton",
    policy: str = "spline",
    horizon_s: float = 60.0,
    seed: int = 0,
    on_search: Callable[[int], None] = lambda evaluations: None,
) -> Plan:
    """Search for thrust that ends at rest at `goal_m` (north, east, down) without `failed`.

    `on_search` is told the evaluations so far, each time that a search falls short.
    """
    vehicle = load_vehicle(vehicle)
    dynamics = vehicle.without(failed)
    goal = _checked_goal(goal_m, dynamics)
    if not 0.1 <= horizon_s <= MAX_HORIZON_S:
        raise InputError(f"the horizon is {horizon_s:g} s. Give 0.1 to {MAX_HORIZON_S:g} s.")
    if seed < 0:
        raise InputError(f"the seed is {seed}. Give 0 or more.")
    trip = _Trip(
        vehicle,
        dynamics,
        goal,
        horizon_s,
        OPTIMIZERS[find_name(optimizer, OPTIMIZERS, "optimizer")],
        POLICIES[find_name(policy, POLICIES, "policy")],
    )
    best: Plan | None = None
    evaluations = 0
    for attempt in _attempts(trip, np.random.default_rng(seed)):
        evaluations += attempt.search.evaluations
        found = _judged(trip, attempt)
        if best is None or _miss(found) < _miss(best):
            best = found
        if found.reached:
            break
        on_search(evaluations)
    assert best is not None
    return replace(best, evaluations=evaluations)


def _checked_goal(goal_m: Sequence[float] | Array, dynamics: Dynamics) -> Array:
    goal = np.asarray(goal_m, dtype=np.float64)
    if goal.shape != (3,) or not math.hypot(*goal) <= MAX_GOAL_M:
        raise InputError(
            f"the goal is {goal_m}. Give north, east and down in metres, within {MAX_GOAL_M:g} m."
        )
    if dynamics.planar and goal[2] != 0:
        raise InputError("this vehicle is planar and cannot change depth. Give the goal a D of 0.")
    return goal


def _miss(found: Plan) -> float:
    return max(found.final_distance_m / REACHED_WITHIN_M, found.final_speed_mps / REACHED_UNDER_MPS)


def _attempts(trip: _Trip, random: np.random.Generator) -> Iterator[_Attempt]:
    """Finished searches, cheapest first, for as long as the caller finds them wanting."""
    goal_m, horizon_s = trip.goal_m, trip.horizon_s
    share = share_of_thrust(trip.dynamics, goal_m, horizon_s)
    usable = len(usable_thrusters(trip.dynamics))
    has_thrust = usable > 0
    by_gradient = trip.optimizer == "gauss-newton" or not has_thrust
    for attempt in range((_ATTEMPTS if by_gradient else _SAMPLING_ATTEMPTS) if has_thrust else 1):
        doublings = (attempt // 2 if by_gradient else attempt) % 3
        allowed = throttled(trip.dynamics, min(1.0, share * 2.0**doublings))
        # With many thrusters, few knots are mostly enough.
        knots = KNOTS if attempt else min(max(_FIRST_PARAMETERS // max(usable, 1), 3), KNOTS)
        knot_s = np.arange(knots) / (knots - 1) * horizon_s
        kind = trip.policy if has_thrust else "spline"
        form = form_for_trip(kind, allowed, goal_m, horizon_s, knot_s)
        step_s = scales.rollout_step_s(allowed)
        if form.has_feedback:
            step_s = min(step_s, _LONGEST_FEEDBACK_STEP_S)
        problem = rest_at_goal_problem(allowed, goal_m, horizon_s, step_s, form)
        idle = form.idle(problem.flight)
        if by_gradient:
            # Even the first start is nudged at random, since a hull's symmetry hides every slope.
            is_cruising = kind == "spline" and has_thrust and not attempt
            size = 0.01 if is_cruising else 0.3 if attempt else 0.12
            starts = idle + random.normal(0.0, size / form.gain**2, (1 + attempt, len(idle)))
            if is_cruising:
                cruising = cruising_levels(allowed, problem.flight, goal_m / horizon_s)
                starts.reshape(knots, usable)[:-1] += cruising
            search = _refine(problem, starts.astype(np.float32))
        else:
            search = _sample(trip.optimizer, problem, form, idle, random)
        yield _Attempt(allowed, form, problem, search)
        if search.best_cost < 20 * _GOOD_COST:  # the policy is sound; the steps were too long
            for finer in (4, 16):
                problem = rest_at_goal_problem(allowed, goal_m, horizon_s, step_s / finer, form)
                if by_gradient:
                    search = _refine(problem, search.best[None])
                else:
                    search = _sample(trip.optimizer, problem, form, search.best, random)
                yield _Attempt(allowed, form, problem, search)


def cruising_levels(dynamics: Dynamics, flight: Flight, mean_mps: Array) -> Array:
    """What to add to idle for thrust that about cancels drag and weight, heading north."""
    table, velocity_mps = flight.thrusters.table, _HASTE * mean_mps
    wrench = dynamics.linear_drag[:, :3] @ velocity_mps
    wrench += dynamics.quadratic_drag[:, :3] @ (velocity_mps * abs(velocity_mps))
    wrench[2] -= dynamics.net_weight_n
    per_level = table[:, :6].T * (0.5 * (table[:, HIGH_N] - table[:, LOW_N]))
    weighted = per_level.T * (_AXIS_WEIGHTS / dynamics.mass.diagonal())
    normal = weighted @ per_level
    normal.flat[:: len(table) + 1] += 1e-3 * np.vdot(weighted.T[:3], per_level[:3]) + 1e-30
    return np.linalg.solve(normal, weighted @ wrench)


def _refine(problem: Problem, starts: Array32) -> Search:
    search = Search(GaussNewton(starts, tolerance=0.05, nudge=5e-4), problem.score)
    budget = _ITERATIONS * starts.size + _ITERATIONS * 17 * len(starts)
    search.run(budget, lambda: search.best_cost > _GOOD_COST)
    return search


def _sample(
    name: OptimizerName,
    problem: Problem,
    form: PolicyForm,
    known: Array32,
    random: np.random.Generator,
) -> Search:
    """With one of the papers' optimizers, which use no gradient."""
    optimizer = make_optimizer(name, known, form.parts(problem.flight), random)
    search = Search(optimizer, problem.score)
    budget = min(_SAMPLES_PER_PARAMETER * len(known), _SAMPLED_STEPS / len(problem.flight.step_s))
    search.run(budget, lambda: search.best_cost > _GOOD_COST)
    return search


def share_of_thrust(dynamics: Dynamics, goal_m: Array, horizon_s: float) -> float:
    """How much of its thrust the trip needs.

    A free-flyer that may take a minute needs a hundredth. Searching only that range keeps the
    problem nearly linear, and allows longer steps.
    """
    lift_n = scales.gross_wrench(dynamics)[:, 2].max()
    to_hover = 3 * abs(dynamics.net_weight_n) / lift_n if lift_n else 0.0
    needed = (2 * scales.travel_time_s(dynamics, goal_m) / horizon_s) ** 2
    if _THRUST_IN_HAND * needed < 1.0:  # time goes with the root of thrust, but for linear drag
        taken_s = scales.travel_time_s(dynamics, goal_m, share_of_thrust=needed)
        needed *= max(2 * taken_s / horizon_s, 1.0) ** 1.5
    return min(1.0, _THRUST_IN_HAND * max(needed, to_hover, 1e-6))


def throttled(dynamics: Dynamics, share: float) -> Dynamics:
    low_n, high_n = share * dynamics.force_low_n, share * dynamics.force_high_n
    return replace(dynamics, force_low_n=low_n, force_high_n=high_n)


def rest_at_goal_problem(
    dynamics: Dynamics,
    goal_m: Array,
    horizon_s: float,
    longest_step_s: float,
    form: PolicyForm | None = None,
) -> Problem:
    """End at rest at the goal; on the way, spare the thrusters and stay level.

    Positions are taken from the goal. The policy is the default spline unless a form is given.
    """
    per_sample = min(math.ceil(horizon_s / _SAMPLES / longest_step_s), _MAX_STEPS // _SAMPLES)
    step_s = np.full(_SAMPLES * per_sample, horizon_s / (_SAMPLES * per_sample))
    flight = make_flight(dynamics, make_state(-goal_m), step_s)
    usable = len(flight.thrusters.table)
    weights = np.zeros((_SAMPLES, costs.WEIGHT_COUNT))
    weights[:, costs.EFFORT] = math.sqrt(0.5 / (_SAMPLES * max(usable, 1)))
    weights[:, costs.TILT] = math.sqrt(1.0 / _SAMPLES)
    weights[-1, [costs.PLACE, costs.SPEED, costs.SPIN]] = 1 / 0.03, 1 / 0.01, 1 / 0.05
    sampled = per_sample * np.arange(1, _SAMPLES + 1) - 1
    policy = (form or form_for_trip("spline", dynamics, goal_m, horizon_s)).policy(flight)
    return Problem(flight, policy, costs.goal_cost(flight, sampled, weights, np.zeros(3)))


def _judged(trip: _Trip, attempt: _Attempt) -> Plan:
    vehicle, dynamics, goal_m, horizon_s = trip[:4]
    allowed, form, problem, search = attempt
    demand_n = problem.trace(search.best).demand_n
    time_s = np.arange(len(demand_n) + 1) / len(demand_n) * horizon_s
    force_n = np.zeros((len(time_s), len(vehicle.thruster_names)))
    force_n[:-1, usable_thrusters(dynamics)] = np.where(np.isfinite(demand_n), demand_n, 0.0)
    force_n = force_n.clip(dynamics.force_low_n, dynamics.force_high_n)  # float32 rounds past them
    end = fly(dynamics, time_s, force_n)[-1]
    distance_m = math.dist(end[POSITION], goal_m)
    speed_mps = math.hypot(*end[LINEAR])
    return Plan(
        reached=distance_m <= REACHED_WITHIN_M and speed_mps < REACHED_UNDER_MPS,
        time_s=time_s,
        force_n=force_n,
        thruster_names=vehicle.thruster_names,
        cost=search.best_cost,
        evaluations=search.evaluations,
        final_distance_m=distance_m,
        final_speed_mps=speed_mps,
        controller=Controller(vehicle, allowed, form, search.best, float(time_s[1]), horizon_s),
    )
