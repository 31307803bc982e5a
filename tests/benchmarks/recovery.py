"""Whether vehicles get home: campaigns on the bundled vehicles and on random ones.

python tests/benchmarks/recovery.py dead|baselines|mixed|random|otter|bench [--runs N] [--workers N]

Campaigns resume, so a study can be stopped and started again.
"""

import argparse
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import hypot
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from scipy.optimize import brentq
from timing import header, row

from flying import scenario_of
from limphome.model.simulator import fly
from limphome.model.state import euler_from_quaternion
from limphome.planning.allocation import full_allocator
from limphome.planning.rollouts import usable_thrusters
from limphome.survival import verdicts
from limphome.survival.failures import ThrusterFault, crippled
from limphome_hil.bench import bench
from limphome_hil.campaign.draws import Conditions, draw_scenario
from limphome_hil.campaign.runner import campaign
from limphome_hil.campaign.statistics import rate
from limphome_hil.campaign.trial import METHODS, failure_of, judge, run_trial
from limphome_hil.scenario import load_scenario
from vehicles import random_vehicle

VEHICLES = ("girona500", "bluerov2", "bluerov2-heavy", "atmos", "astrobee")


def flown(options, name, faults, runs, baselines=False):
    folder = options.out / f"{name}-{faults}"
    keys = {"runs": runs, "faults": faults, "baselines": baselines, "workers": options.workers}
    return campaign(f"{name}-recovery", folder, **keys)


def is_underactuated(scenario):
    return full_allocator(crippled(scenario.vehicle, failure_of(scenario))) is None


def dead(options):
    header("Vehicle", "Success", "Wrong thruster named")
    for name in options.vehicles:
        result = flown(options, name, "dead", options.runs or 300)
        row(name, result.rate(), sum(each.blamed_wrongly for each in result.outcomes["limphome"]))


def called_survivable(options, scenarios):
    """What `check` says of each run's failure, in that run's current."""
    failures = list({failure_of(each) for each in scenarios})
    with ProcessPoolExecutor(options.workers) as pool:
        judged = pool.map(partial(verdicts.judge, scenarios[0].vehicle), failures)
        said = dict(zip(failures, judged, strict=True))
    return [said[failure_of(s)].survives(hypot(*s.file.world.current_mps)) for s in scenarios]


def baselines(options):
    header("Vehicle", "Left", "Runs", *(f"{method} fails" for method in METHODS))
    for name in options.vehicles:
        result = flown(options, name, options.faults, options.runs or 100, baselines=True)
        groups = defaultdict(list)
        for run, is_survivable in enumerate(called_survivable(options, result.scenarios)):
            left = "underactuated" if is_underactuated(result.scenarios[run]) else "fully actuated"
            groups[left if is_survivable else f"{left}, called not survivable"].append(run)
        for label, runs in sorted(groups.items()):
            fails = (sum(not each[at].success for at in runs) for each in result.outcomes.values())
            row(name, label, len(runs), *fails)


def mixed(options):
    """Other kinds of fault and double losses, against what `check` says of each."""
    header("Vehicle", "Called survivable", "Of those, got home", "Of the rest, did not")
    for name in options.vehicles:
        results = [flown(options, name, kind, options.runs or 50) for kind in ("other", "double")]
        scenarios = [each for result in results for each in result.scenarios]
        outcomes = [each.success for result in results for each in result.outcomes["limphome"]]
        called = called_survivable(options, scenarios)
        count = Counter(zip(called, outcomes, strict=True))
        row(
            name,
            f"{sum(called)} of {len(called)}",
            f"{count[True, True]} of {sum(called)}",
            f"{count[False, False]} of {len(called) - sum(called)}",
        )
        for at, each in enumerate(scenarios):
            if options.details and called[at] != outcomes[at]:
                print(
                    "  ", at, *failure_of(each), "called", called[at], each.file.world.current_mps
                )


def one_random_vehicle(seed):
    """A run for each survivable single loss; where it is left underactuated, the baselines too."""
    vehicle, outcomes = random_vehicle(seed), []
    base = scenario_of(vehicle, start={"position_m": [0, 0, 10]}, world={"model_error": 0.2})
    conditions = Conditions(seed=seed)
    for run, name in enumerate(vehicle.thruster_names):
        verdict = verdicts.judge(vehicle, (ThrusterFault(name),))
        if verdict.survives(hypot(*draw_scenario(base, conditions, run).file.world.current_mps)):
            ours = run_trial(base, conditions, run, METHODS[0])
            others = METHODS[1:] if verdict.underactuated else ()
            outcomes.append([ours, *(run_trial(base, conditions, run, each) for each in others)])
    return len(vehicle.thruster_names), outcomes


def random(options):
    seeds, losses, runs, clean = (
        range(options.first, options.first + (options.runs or 50)),
        0,
        [],
        [],
    )
    with ProcessPoolExecutor(options.workers) as pool:
        for seed, (count, outcomes) in zip(seeds, pool.map(one_random_vehicle, seeds), strict=True):
            losses, runs = losses + count, runs + outcomes
            clean += [all(each[0].success for each in outcomes)] if outcomes else []
            if options.details:
                marks = ["".join("-+"[one.success] for one in each) for each in outcomes]
                print(
                    seed,
                    count,
                    *marks,
                    *(each[0] for each in outcomes if not each[0].success),
                    flush=True,
                )
    under = [each for each in runs if len(each) > 1]
    print(f"{len(runs)} of {losses} single losses were called survivable")
    print("limphome:", rate([each[0].success for each in runs]))
    print("vehicles that always got home:", rate(clean))
    for at, method in enumerate(METHODS):
        fails = sum(not each[at].success for each in under)
        print(f"underactuated, {method} fails {fails} of {len(under)}")


def pulsed_speed_mps(dynamics):
    """The best straight-line speed of a boat on one screw: full ahead, then gently astern."""
    (screw,) = usable_thrusters(dynamics)

    def last_period(ahead_s, astern_s, astern_n):
        force_n = np.zeros((13, len(dynamics.lag_s)))
        force_n[::2, screw], force_n[1::2, screw] = dynamics.force_high_n[screw], astern_n
        states = fly(dynamics, np.cumsum([0, *[ahead_s, astern_s] * 6]), force_n)
        turn_rad = np.diff(np.unwrap(euler_from_quaternion(states[-3:, 3:7])[:, 2])).sum()
        return turn_rad, np.linalg.norm(states[-1, :2] - states[-3, :2]) / (ahead_s + astern_s)

    def straight(ahead_s, astern_s):
        astern_n = brentq(
            lambda n: last_period(ahead_s, astern_s, n)[0], 0, dynamics.force_low_n[screw]
        )
        return last_period(ahead_s, astern_s, astern_n)[1]

    return max(straight(s, s * times) for s in (1, 2, 3) for times in (2, 3, 4))


def otter(options):
    """What one screw can do, beside what we reach."""
    result = flown(options, "otter", "dead", options.runs or 100)
    most_mps = pulsed_speed_mps(result.scenarios[0].vehicle.without(["port"]))
    print(f"On one screw it makes {most_mps:.2f} m/s through the water")
    header("Runs", "Count", "Came within 0.2 m", "Success")
    groups = defaultdict(list)
    for scenario, outcome in zip(result.scenarios, result.outcomes["limphome"], strict=True):
        current_mps = np.array(scenario.file.world.current_mps)
        way_mps = np.array(scenario.file.home.position_m) / (scenario.file.duration_s - 10)
        is_possible = max(hypot(*current_mps), hypot(*way_mps - current_mps)) < most_mps
        is_calm = hypot(*current_mps) < 0.05
        name = "within that speed, " + ("under" if is_calm else "over") + " 0.05 m/s of current"
        groups[name if is_possible else "beyond that speed"].append(outcome)
    for name, runs in sorted(groups.items()):
        arrived = sum(np.isfinite(each.arrival_s) for each in runs)
        row(name, len(runs), arrived, sum(each.success for each in runs))


def on_the_bench(options):
    header("Vehicle", "Same outcome and diagnoses on the full bench")
    for name in options.vehicles:
        base, same = load_scenario(f"{name}-recovery"), 0
        result = flown(options, name, "double", options.runs or 3)
        for outcome in result.outcomes["limphome"]:
            scenario = draw_scenario(base, Conditions("double"), outcome.run)
            again = judge(scenario, bench(scenario).flown)
            same += (again.success, again.diagnoses) == (outcome.success, outcome.diagnoses)
        row(name, f"{same} of {len(result.scenarios)}")


if __name__ == "__main__":
    studies = {each.__name__: each for each in (dead, baselines, mixed, random, otter)} | {
        "bench": on_the_bench
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--out", type=Path, default=Path("limphome-runs/recovery"))
    parser.add_argument("--runs", type=int)
    parser.add_argument("--first", type=int, default=0, help="seed of the random vehicles")
    parser.add_argument("--faults", default="dead", help="for the baselines")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--vehicles", nargs="+", default=VEHICLES)
    parser.add_argument("--details", action="store_true")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
