"""Whether vehicles get home: campaigns on the bundled vehicles and on random ones.

python tests/benchmarks/recovery.py dead|baselines|mixed|random|bench [--runs N] [--workers N]

Campaigns resume, so a study can be stopped and started again.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import hypot
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from timing import header, row

from flying import scenario_of
from limphome.planning.allocation import full_allocator
from limphome.survival import verdicts
from limphome.survival.failures import ThrusterFault, crippled
from limphome_hil.bench import bench
from limphome_hil.campaign.draws import Conditions, draw_scenario
from limphome_hil.campaign.runner import campaign
from limphome_hil.campaign.statistics import rate
from limphome_hil.campaign.trial import METHODS, judge, run_trial
from limphome_hil.campaign.write_up import failure_of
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


def baselines(options):
    header("Vehicle", "Left", "Runs", *(f"{method} fails" for method in METHODS))
    for name in options.vehicles:
        result = flown(options, name, options.faults, options.runs or 100, baselines=True)
        for wanted, label in ((True, "underactuated"), (False, "fully actuated")):
            runs = [
                at for at, each in enumerate(result.scenarios) if is_underactuated(each) == wanted
            ]
            fails = (
                sum(not each[run].success for run in runs) for each in result.outcomes.values()
            )
            if runs:
                row(name, label, len(runs), *fails)


def mixed(options):
    """Other kinds of fault and double losses, against what `check` says of each."""
    header("Vehicle", "Called survivable", "Of those, got home", "Of the rest, did not")
    for name in options.vehicles:
        results = [flown(options, name, kind, options.runs or 50) for kind in ("other", "double")]
        scenarios = [each for result in results for each in result.scenarios]
        outcomes = [each.success for result in results for each in result.outcomes["limphome"]]
        failures = list({failure_of(each) for each in scenarios})
        with ProcessPoolExecutor(options.workers) as pool:
            judged = pool.map(partial(verdicts.judge, scenarios[0].vehicle), failures)
            said = dict(zip(failures, judged, strict=True))
        called = [said[failure_of(s)].survives(hypot(*s.file.world.current_mps)) for s in scenarios]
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
            methods = METHODS if verdict.underactuated else METHODS[:1]
            outcomes.append([run_trial(base, conditions, run, method) for method in methods])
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
    studies = {each.__name__: each for each in (dead, baselines, mixed, random)} | {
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
