"""Whether vehicles get home: campaigns on the bundled vehicles and on generated ones.

python tests/benchmarks/recovery.py STUDY [--runs N] [--first SEED] [--water rough] [--workers N]

Campaigns resume, so a study can be stopped and started again, or given more runs. A run ends 40 s
after it first arrives with its fault, and is judged on the last 10 s.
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

from flying import effort, fly, reversals_per_s, scenario_of, tilt_deg
from limphome.model.simulator import fly as simulate
from limphome.model.state import euler_from_quaternion
from limphome.planning.rollouts import usable_thrusters
from limphome.survival import verdicts
from limphome_hil.bench import DEMO_SCENARIO, bench
from limphome_hil.bench_report import fly_baseline
from limphome_hil.campaign.draws import Conditions, draw_scenario
from limphome_hil.campaign.journal import Journal
from limphome_hil.campaign.runner import campaign
from limphome_hil.campaign.statistics import mcnemar_p_value, rate
from limphome_hil.campaign.trial import METHODS, failure_of, is_underactuated, judge, run_trial
from limphome_hil.scenario import load_scenario
from vehicles import random_vehicle

SUBMERSIBLES = ("girona500", "bluerov2", "bluerov2-heavy")
STAY_S = 40.0


def in_water(options, name):
    """For a free-flyer, water means the errors in its geometry and navigation."""
    base = load_scenario(f"{name}-recovery")
    world = base.file.world.model_dump(exclude_unset=True) | {"water": options.water}
    return base.changed(world=world)


def flown(options, name, faults, runs, baselines=False, stay_s=STAY_S):
    folder = options.out / f"{name}-{faults}-{options.water}-{options.first}-{stay_s}"
    keys = {"runs": runs, "faults": faults, "baselines": baselines, "workers": options.workers}
    return campaign(in_water(options, name), folder, seed=options.first, stay_s=stay_s, **keys)


def dead(options):
    header("Vehicle", "Success", "Median arrival (s)", "Wrong thruster named")
    for name in options.vehicles:
        result = flown(options, name, "dead", options.runs or 200)
        outcomes = result.outcomes["limphome"]
        arrival_s = np.nanmedian([each.arrival_s for each in outcomes])
        row(name, result.rate(), f"{arrival_s:.0f}", sum(each.blamed_wrongly for each in outcomes))


def fault_class(scenario):
    first, *others = scenario.file.fault
    return "double" if others else "one-way" if first.kind.endswith("-only") else first.kind


def baselines(options):
    """Each class of fault, over all of the vehicles. The p-value is against re-allocation."""
    runs, groups = options.runs or 30, defaultdict(list)
    for name in options.vehicles:
        for faults, count in (("dead", runs), ("other", 2 * runs), ("double", runs)):
            result = flown(options, name, faults, count, baselines=True)
            for run, scenario in enumerate(result.scenarios):
                successes = [result.outcomes[method][run].success for method in METHODS]
                left = "underactuated" if is_underactuated(scenario) else "fully actuated"
                for group in (fault_class(scenario), f"~any, left {left}"):
                    groups[group].append(successes)
    header("Fault", "Runs", *(f"{method} fails" for method in METHODS), "p")
    for group, successes in sorted(groups.items()):
        ours, _, told = columns = list(zip(*successes, strict=True))
        fails = (each.count(False) for each in columns)
        row(group.lstrip("~"), len(successes), *fails, f"{mcnemar_p_value(ours, told):.2g}")


def is_survivable(scenario, verdict):
    return verdict.survives(hypot(*scenario.file.world.current_mps))


def mixed(options):
    """Other kinds of fault and double losses, against what `check` says in each run's current."""
    header("Vehicle", "Called survivable", "Of those, got home", "Of the rest, did not")
    for name in options.vehicles:
        results = [flown(options, name, kind, options.runs or 30) for kind in ("other", "double")]
        scenarios = [each for result in results for each in result.scenarios]
        outcomes = [each.success for result in results for each in result.outcomes["limphome"]]
        failures = list({failure_of(each) for each in scenarios})
        with ProcessPoolExecutor(options.workers) as pool:
            judged = pool.map(partial(verdicts.judge, scenarios[0].vehicle), failures)
            said = dict(zip(failures, judged, strict=True))
        called = [is_survivable(each, said[failure_of(each)]) for each in scenarios]
        count = Counter(zip(called, outcomes, strict=True))
        row(
            name,
            f"{sum(called)} of {len(called)}",
            f"{count[True, True]} of {sum(called)}",
            f"{count[False, False]} of {len(called) - sum(called)}",
        )


def one_random_vehicle(options, seed):
    """One loss: whether each method got home, and whether `check` foresaw a failure of ours."""
    world = {"model_error": 0.2, "water": options.water}
    base = scenario_of(random_vehicle(seed), start={"position_m": [0, 0, 5]}, world=world)
    conditions = Conditions(seed=seed, stay_s=STAY_S)
    journal = Journal(options.out / f"random-{options.water}/{seed}.jsonl", base, conditions)
    for method in METHODS[len(journal.outcomes) :]:
        journal.add(run_trial(base, conditions, seed, method))
    scenario, successes = (
        draw_scenario(base, conditions, seed),
        [o.success for o in journal.outcomes],
    )
    is_foreseen = not successes[0] and not is_survivable(
        scenario, verdicts.judge(base.vehicle, failure_of(scenario))
    )
    return *successes, is_foreseen


def random(options):
    seeds = range(options.first, options.first + (options.runs or 100))
    with ProcessPoolExecutor(options.workers) as pool:
        *successes, foreseen = zip(
            *pool.map(partial(one_random_vehicle, options), seeds), strict=True
        )
    header(*METHODS, "Of our failures, called not survivable", "Failed seeds")
    failed = [seed for seed, success in zip(seeds, successes[0], strict=True) if not success]
    row(*map(rate, successes), sum(foreseen), failed)


def station(options):
    """A sound vehicle holds at 2 m for a minute; the last 20 s count. Medians over the runs."""
    header("Vehicle", "Method", "Thrust (rms)", "Reversals a second", "Worst distance (m)")
    for name in options.vehicles:
        world = {"water": options.water, "model_error": 0.2, "current_mps": [0.06, 0.08, 0]}
        place = {"position_m": [0, 0, 2]}
        keys = {"duration_s": 60, "start": place, "waypoint": [place], "world": world}
        seeds = range(options.first, options.first + (options.runs or 10))
        flights = {
            "limphome": [fly(name, seed=seed, **keys)[1] for seed in seeds],
            "PID": [fly_baseline(scenario_of(name, seed=seed, **keys), False) for seed in seeds],
        }
        for method, each in flights.items():
            figures = [
                (effort(name, one, 20), reversals_per_s(name, one, 20), one.distance_m[-400:].max())
                for one in each
            ]
            thrust, reversals, distance_m = np.median(figures, axis=0)
            row(name, method, f"{thrust:.0%}", f"{reversals:.2f}", f"{distance_m:.2f}")


def level(options):
    """The worst tilt of a sound vehicle on a level trip of 20 m, in up to 0.2 m/s of current."""
    header("Vehicle", "Median (°)", "Worst (°)", "Under 20°", "Median arrival (s)")
    for name in options.vehicles:
        tilts_deg, arrivals_s = [], []
        for seed in range(options.first, options.first + (options.runs or 20)):
            draw = np.random.default_rng(seed)
            way_rad, heading_rad = draw.uniform(-np.pi, np.pi, 2).tolist()
            current_mps = draw.uniform(0, 0.2) * np.array([np.cos(way_rad), np.sin(way_rad), 0])
            _, flight = fly(
                name,
                seed=seed,
                duration_s=80,
                start={"position_m": [0, 0, 5], "heading_deg": float(np.degrees(heading_rad))},
                waypoint=[{"position_m": [20, 0, 5]}],
                world={
                    "water": options.water,
                    "model_error": 0.2,
                    "current_mps": current_mps.tolist(),
                },
            )
            end = np.append(flight.distance_m < 0.5, True).argmax()
            tilts_deg.append(tilt_deg(flight)[:end].max())
            arrivals_s.append(end * flight.truth.time_s[1])
        under = f"{sum(each < 20 for each in tilts_deg)} of {len(tilts_deg)}"
        figures = (f"{each:.0f}" for each in (np.median(tilts_deg), max(tilts_deg)))
        row(name, *figures, under, f"{np.median(arrivals_s):.0f}")


def one_demo(seed):
    scenario = load_scenario(DEMO_SCENARIO).changed(seed=seed)
    flights = bench(scenario).flown, fly_baseline(scenario, False), fly_baseline(scenario, True)
    return [(each.arrived, each.distance_m[-1]) for each in flights]


def demo(options):
    header("Method", "Arrived", "Median distance at the end (m)")
    with ProcessPoolExecutor(options.workers) as pool:
        seeds = range(options.first, options.first + (options.runs or 20))
        ends = np.array(list(pool.map(one_demo, seeds)))
    for at, method in enumerate(METHODS):
        row(
            method, f"{ends[:, at, 0].sum():.0f} of {len(ends)}", f"{np.median(ends[:, at, 1]):.2f}"
        )


def pulsed_speed_mps(dynamics):
    """The best straight-line speed of a boat on one screw: full ahead, then gently astern."""
    (screw,) = usable_thrusters(dynamics)

    def last_period(ahead_s, astern_s, astern_n):
        force_n = np.zeros((13, len(dynamics.lag_s)))
        force_n[::2, screw], force_n[1::2, screw] = dynamics.force_high_n[screw], astern_n
        states = simulate(dynamics, np.cumsum([0, *[ahead_s, astern_s] * 6]), force_n)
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
    result = flown(options, "otter", "dead", options.runs or 40)
    most_mps = pulsed_speed_mps(result.scenarios[0].vehicle.without(["port"]))
    print(f"On one screw it makes {most_mps:.2f} m/s through the water")
    header("Runs", "Count", "Arrived", "Success")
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
        result, same = flown(options, name, "double", options.runs or 3, stay_s=None), 0
        for outcome in result.outcomes["limphome"]:
            scenario = result.scenarios[outcome.run]
            again = judge(scenario, bench(scenario).flown)
            same += (again.success, again.diagnoses) == (outcome.success, outcome.diagnoses)
        row(name, f"{same} of {len(result.scenarios)}")


if __name__ == "__main__":
    named = dead, baselines, mixed, random, station, level, demo, otter
    studies = {each.__name__: each for each in named} | {"bench": on_the_bench}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--out", type=Path, default=Path("limphome-runs/recovery"))
    parser.add_argument("--runs", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--water", default="coastal")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--vehicles", nargs="+", default=SUBMERSIBLES)
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
