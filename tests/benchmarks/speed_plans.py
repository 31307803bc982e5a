"""Plans from cold and warm re-plans, beside CasADi.

Our time is the whole call, with set-up and, for a plan, the judging flight. CasADi's is its solver
alone: building and compiling its problem, which each new failure needs afresh, is left out.
"""

import math
import time
from dataclasses import replace
from functools import partial

import numpy as np
from casadi_model import PATIENCE_S, Shooting, each_in_time
from timing import best_of, header, row

import limphome
from limphome.model import scales
from limphome.model.simulator import advance, fly, machine_of
from limphome.model.state import LINEAR, POSITION, make_state
from limphome.planning import one_plan
from limphome.planning.pilot import Situation, Target
from limphome.planning.receding import RecedingPilot
from limphome.planning.rollouts import HIGH_N, LOW_N
from vehicles import random_vehicle

PEERS = {"IPOPT": ("ipopt", False), "fatrop": ("fatrop", False), "fatrop, in C": ("fatrop", True)}
GOALS, REPLANS, TOLERANCES = 5, 15, (1.0, 0.1, 0.01)


def vehicles(seed):
    yield limphome.load_vehicle("girona500")
    for offset, count in enumerate((4, 8, 16)):
        yield random_vehicle(seed + offset, thrusters=count, coupled=count == 16)


def title(vehicle):
    return f"{vehicle.name}, {len(vehicle.thruster_names)} thrusters"


def ratios(ours_s, peers):
    """To the faster of the interpreted peers, and to the compiled one."""
    return min(peers[0][0], peers[1][0]) / ours_s, peers[2][0] / ours_s


def table(name, cases):
    header(name, "Ours", *PEERS, "Ratio", "Ratio to C")
    gains = []
    for label, results in cases:
        gains.append(ratios(results[0][0], results[1:]))
        cells = (f"{1e3 * time_s:.3g} ms; {quality}" for time_s, quality in results)
        row(label, *cells, *(f"{gain:.3g}×" for gain in gains[-1]))
    means = np.exp(np.log(gains).mean(axis=0))
    row("Geometric mean", *[""] * (1 + len(PEERS)), *(f"{mean:.3g}×" for mean in means))


def summed_up(trials):
    """The median time and cost, and how many reached the goal."""
    times_s, costs, reached = zip(*trials, strict=True)
    return np.median(times_s), f"{sum(reached)}/{len(reached)}, cost {np.median(costs):.2g}"


def misses(trials):
    return sum(not reached for *_, reached in trials)


def cold(vehicle, horizon_s, random):
    failed, ways = vehicle.thruster_names[:1], random.normal(size=(GOALS, 3)) * (1, 1, 0.3)
    goals_m = ways / np.linalg.norm(ways, axis=1, keepdims=True)
    goals_m *= 0.075 * horizon_s  # alike, so that one bound on thrust suits them all

    def ours(goal_m):
        plan, time_s = best_of(
            lambda: limphome.plan(vehicle, goal_m, failed, horizon_s=horizon_s), 1
        )
        return time_s, plan.cost, plan.reached

    dynamics = vehicle.without(failed)
    share = np.median([one_plan.share_of_thrust(dynamics, each, horizon_s) for each in goals_m])
    allowed = one_plan.throttled(dynamics, share)
    step_s = scales.rollout_step_s(allowed)
    problem = one_plan.rest_at_goal_problem(allowed, goals_m[0], horizon_s, step_s)

    def theirs(peer, goal_m, is_cruising):
        table = problem.flight.thrusters.table
        levels = one_plan.cruising_levels(allowed, problem.flight, goal_m / horizon_s)
        cruising_n = levels * (table[:, HIGH_N] - table[:, LOW_N]) / 2 if is_cruising else None
        start = make_state(-goal_m), np.zeros(len(dynamics.lag_s))
        found = peer.solve(*start, random, cruising_n=cruising_n)
        end = fly(dynamics, found.time_s, found.force_n)[-1]
        is_there = math.dist(end[POSITION], goal_m) <= one_plan.REACHED_WITHIN_M
        is_still = math.hypot(*end[LINEAR]) < one_plan.REACHED_UNDER_MPS
        return found.solved_in_s, found.cost, is_there and is_still

    def tried(*keys):
        """From each first guess; the one that does better counts."""
        peer, both = Shooting(allowed, problem, *keys), []
        for is_cruising in (False, True):
            trials = each_in_time(partial(theirs, peer, is_cruising=is_cruising), goals_m)
            both.append([each or (PATIENCE_S, math.inf, False) for each in trials])
        return min(both, key=lambda trials: (misses(trials), summed_up(trials)[0]))

    results, tolerances = [list(map(ours, goals_m))], {}
    for solver, compiled in PEERS.values():
        # The loosest that reaches every goal, since we too stop as soon as a plan will do.
        for tolerance in tolerances.get(solver, TOLERANCES):
            trials = tried(solver, compiled, tolerance)
            if not misses(trials):
                break
        tolerances[solver] = [tolerance]
        results.append(trials)
    return list(map(summed_up, results))


def warm(vehicle, random):
    """Our pilot flies the last metres to a goal. Each peer re-plans from the very same states."""
    dynamics = vehicle.without(vehicle.thruster_names[:1])
    pilot, machine = RecedingPilot(dynamics, random), machine_of(dynamics)
    target = Target(np.zeros(3), None, 0.7 * scales.top_speed_mps(dynamics))
    states, force_n = np.array([make_state((-1.5, 1.0, 0.3))] * 2), np.zeros(len(dynamics.lag_s))
    situations, times_s, costs = [], [], []
    for turn in range(REPLANS + 1):
        now = Situation(turn * pilot.replan_s, dynamics, states[0].copy(), force_n.copy(), target)
        began_s = time.perf_counter()
        wanted_n = pilot.steer(now, lambda: True)
        times_s.append(time.perf_counter() - began_s)
        situations.append(now)
        costs.append(pilot.cost)
        advance(machine, states, force_n, wanted_n[None], np.array([pilot.replan_s]))
        states[0] = states[1]
    results = [(times_s, costs)]
    problem = pilot.problem(replace(situations[0], state=make_state()))
    for keys in PEERS.values():
        peer = Shooting(dynamics, problem, *keys, warm=True)
        found = each_in_time(
            lambda now, peer=peer: peer.solve(now.state, now.force_n, random, warm=True), situations
        )
        found = [each for each in found if each]  # a hang is not held against it
        results.append(([each.solved_in_s for each in found], [each.cost for each in found]))
    # The mean, since one of our re-plans in five also tries fresh starts.
    return [(np.mean(times_s[1:]), f"cost {np.mean(costs[1:]):.3g}") for times_s, costs in results]


def run(seed):
    random = np.random.default_rng(seed)
    plans = (
        (f"{title(vehicle)}, {horizon_s} s", cold(vehicle, horizon_s, random))
        for vehicle in vehicles(seed)
        for horizon_s in (20, 60)
    )
    table("A plan from cold", plans)
    table("A warm re-plan", ((title(each), warm(each, random)) for each in vehicles(seed)))
