"""How soon faults are named, and how seldom healthy vehicles are accused.

python tests/benchmarks/diagnosis.py STUDY [--runs N] [--workers N]
"""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, product

import numpy as np
from timing import header, row

from limphome import load_vehicle
from limphome.autopilot.supervisor import Autopilot
from limphome.files import check_table
from limphome.model.simulator import fly
from limphome.model.state import over_ground
from limphome.planning.pilot import CYCLE_S
from limphome_hil.flight import fly_scenario
from limphome_hil.rig import open_rig
from limphome_hil.scenario import Scenario, ScenarioFile

VEHICLES = ("girona500", "bluerov2-heavy")
KINDS = ("dead", "weak", "reversed", "stuck", "forward-only", "reverse-only", "intermittent")
DISTURBANCES = (
    "current",
    "battery-sag",
    "velocity-zeros",
    "nav-dropout",
    "nav-spikes",
    "position-jump",
)


def mission(name, random, duration_s, model_error, leg_m=(2, 6), **world):
    """A tour of waypoints in three dimensions, some passed at speed and some stopped at."""
    place, waypoints = np.array([0.0, 0.0, 50.0]), []
    for _ in range(int(duration_s / 4) + 3):
        way = random.normal(size=3) * (1, 1, 0.7)
        place = place + random.uniform(*leg_m) * way / np.linalg.norm(way)
        keys = {"position_m": place.tolist(), "cruise_speed_mps": random.uniform(0.3, 0.9)}
        if random.random() < 0.4:
            keys |= {"arrival_speed_mps": 0.0, "heading_deg": random.uniform(-180, 180)}
        waypoints.append(keys)
    angle, speed = random.uniform(0, 2 * math.pi), random.uniform(0, 0.2)
    return {
        "vehicle": name,
        "duration_s": duration_s,
        "seed": int(random.integers(2**31)),
        "start": {"position_m": [0, 0, 50], "heading_deg": random.uniform(-180, 180)},
        "waypoint": waypoints,
        "world": {
            "model_error": model_error,
            "current_mps": [speed * math.cos(angle), speed * math.sin(angle), 0],
            **world,
        },
    }


def flown(keys, **hooks):
    vehicle = load_vehicle(keys["vehicle"])
    scenario = Scenario("study", check_table(keys, ScenarioFile), vehicle)
    autopilot = Autopilot(vehicle, scenario.file.mission(), seed=scenario.file.seed)
    with open_rig(vehicle.wiring, in_process=True) as rig:
        return autopilot, fly_scenario(scenario, autopilot, rig, **hooks)


def faulty(name, kind, seed, travel_s=0.0, after_s=16.0, **world):
    random = np.random.default_rng([seed, KINDS.index(kind)])
    vehicle, at_s = load_vehicle(name), round(travel_s + random.uniform(3, 15), 1)
    index = seed % len(vehicle.thruster_names)
    fault = {"at_s": at_s, "thruster": vehicle.thruster_names[index], "kind": kind}
    if kind == "stuck":
        ends_n = vehicle.dynamics.force_low_n[index], vehicle.dynamics.force_high_n[index]
        fault["force_n"] = float(random.choice(ends_n) * random.uniform(0.25, 1.0))
    return mission(name, random, at_s + after_s, 0.2, **world) | {"fault": [fault]}, index


def verdict(keys, index, run):
    """Seconds until named, counting while the effect is over a half and a fifth of full force."""
    fault, full_n = keys["fault"][0], load_vehicle(keys["vehicle"]).dynamics.force_high_n[index]
    own = [each for each in run.diagnoses if each.thruster == fault["thruster"]]
    named_s = own[0].time_s if own else math.inf
    shares = np.abs(run.truth.fault_effect_n[run.truth.time_s < named_s - 1e-6, index]) / full_n
    right = [each.time_s for each in own[-1:] if each.kind == fault["kind"]]
    has_time = named_s < keys["duration_s"] - 5.0
    return {
        "named": bool(own),
        "half_s": (shares >= 0.5).sum() * CYCLE_S,
        "fifth_s": (shares >= 0.2).sum() * CYCLE_S,
        "kind_s": (right[0] - named_s if right else math.inf) if has_time else math.nan,
        "wrong": len(own) < len(run.diagnoses) or named_s < fault["at_s"],
        "story": [
            (round(each.time_s - fault["at_s"], 1), each.thruster, each.kind)
            for each in run.diagnoses
        ],
    }


def fault_run(case):
    keys, index = faulty(*case)
    return verdict(keys, index, flown(keys)[1])


def slow_run(case):
    keys, index = faulty(*case, after_s=150.0, nav_rate_hz=2, nav_delay_s=0.2)
    keys["home"] = {"position_m": [0, 0, 48]}
    keys["waypoint"][5:] = [keys["home"]]
    run = flown(keys)[1]
    return verdict(keys, index, run) | {"home": run.distance_m[-200:].max() < 0.3}


def healthy_run(case):
    name, seed = case
    random = np.random.default_rng([seed, 99])
    keys = mission(name, random, 600.0, 0.3, leg_m=(1, 15))
    keys["waypoint"] = keys["waypoint"][: random.integers(5, 40)]  # and then it keeps station
    return [(name, seed, each) for each in flown(keys)[1].diagnoses]


def disturbed_run(case):
    """A step in the current, a sagging battery, or navigation that misbehaves: nobody's fault."""
    name, kind, seed = case
    random = np.random.default_rng([seed, 97])
    keys, at_s = mission(name, random, 50.0, 0.2), round(random.uniform(5, 20), 1)
    keys["waypoint"] = keys["waypoint"][: 1 if seed % 2 else None]  # half of them keep station
    angle, speed = random.uniform(0, 2 * math.pi), random.uniform(0.1, 0.2)
    step_mps = np.array([speed * math.cos(angle), speed * math.sin(angle), 0])
    extra = {
        "current": {"current_mps": (step_mps + keys["world"]["current_mps"]).tolist()},
        "battery-sag": {"until_s": at_s + random.uniform(2, 30)},
        "velocity-zeros": {"until_s": at_s + 5, "flagged": seed % 4 < 2},
        "nav-dropout": {"until_s": at_s + random.uniform(0.5, 20)},
        "position-jump": {"offset_m": random.normal(0, 2, 3).tolist()},
    }.get(kind, {})
    keys["disturbance"] = [{"at_s": at_s, "kind": kind, **extra}]
    return [
        (seed, round(each.time_s - at_s, 1), each.thruster, each.kind)
        for each in flown(keys)[1].diagnoses
    ]


def identification_run(case):
    """RMS error of position 5 s ahead, for the file's model and the identified one."""
    name, seed = case
    random = np.random.default_rng([seed, 98])
    keys = mission(name, random, 120.0, 0.3, leg_m=(3, 15))
    autopilot, _ = flown(keys)
    # The same plant, flying on: the first two minutes repeat, and the rest is unseen.
    demands, vehicle = [], autopilot.vehicle
    scenario = Scenario("study", check_table(keys | {"duration_s": 170.0}, ScenarioFile), vehicle)
    longer = Autopilot(vehicle, scenario.file.mission(), seed=scenario.file.seed)
    with open_rig(vehicle.wiring, in_process=True) as rig:
        note = lambda time_s: demands.append(longer.monitor.lately_n)  # noqa: E731
        truth = fly_scenario(scenario, longer, rig, progress=note).truth
    demand_n = np.array(demands[-len(truth.time_s) + 3 :])
    served = autopilot.monitor.dynamics()
    gains = (
        served.force_high_n / vehicle.dynamics.force_high_n,
        served.force_low_n / vehicle.dynamics.force_low_n,
    )
    errors_m = []
    for model, force_n in (
        (vehicle.dynamics, demand_n),
        (served, demand_n * np.where(demand_n > 0, *gains)),
    ):
        misses_m = []
        for first in range(2400, 3280, 40):
            rows = slice(first, first + 101)
            start = over_ground(truth.states[first], -model.current_ned_mps)
            end = fly(model, truth.time_s[rows], force_n[rows], start, force_n[first - 2])[-1]
            misses_m.append(np.linalg.norm(end[:3] - truth.states[first + 100, :3]))
        errors_m.append(np.sqrt(np.mean(np.square(misses_m))))
    return errors_m


def spread(values):
    if not len(values):
        return "none"
    median, high = np.percentile(values, [50, 95], method="higher")
    return f"{median:.2f} / {high:.2f} ({len(values)})"


def print_verdicts(name, kind, results, details):
    half, fifth = (
        [each[key] for each in results if each[key] > 0] for key in ("half_s", "fifth_s")
    )
    kind_s = np.array([each["kind_s"] for each in results])
    cells = [
        name, kind, sum(each["named"] for each in results), spread(half), spread(fifth),
        f"{(kind_s <= 5).sum()} of {(~np.isnan(kind_s)).sum()}",
        sum(each["wrong"] for each in results),
        sum(not each["named"] and each["fifth_s"] > 3 for each in results),
        *([sum(each["home"] for each in results)] if "home" in results[0] else []),
    ]  # fmt: skip
    row(*cells)
    for seed, each in enumerate(results if details else ()):
        slow = each["half_s"] > 1 or each["fifth_s"] > 3 or each["kind_s"] > 5
        if slow or each["wrong"] or not each.get("home", True):
            print(
                "   ",
                seed,
                f"{each['half_s']:.1f} {each['fifth_s']:.1f}",
                each.get("home", ""),
                each["story"],
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "study", choices=["faults", "healthy", "disturbed", "slow", "identification"]
    )
    parser.add_argument("--runs", type=int, help="for each vehicle and kind")
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--travel", type=float, default=0.0, help="more seconds before the fault")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--vehicles", nargs="+", default=VEHICLES)
    parser.add_argument("--kinds", nargs="+")
    parser.add_argument("--details", action="store_true", help="list the runs that miss a target")
    options = parser.parse_args()
    runs = (
        options.runs
        or {"faults": 200, "healthy": 72, "disturbed": 40, "slow": 10, "identification": 20}[
            options.study
        ]
    )
    seeds = range(options.first, options.first + runs)
    with ProcessPoolExecutor(options.workers) as pool:
        if options.study == "healthy":
            alarms = [*chain(*pool.map(healthy_run, product(options.vehicles, seeds)))]
            print(
                f"{len(alarms)} alarms in {runs * len(options.vehicles) / 6:.1f} h",
                *alarms,
                sep="\n",
            )
        elif options.study == "disturbed":
            for name, kind in product(options.vehicles, options.kinds or DISTURBANCES):
                alarms = [*filter(None, pool.map(disturbed_run, product([name], [kind], seeds)))]
                print(
                    f"{name}, {kind}: a thruster was blamed in {len(alarms)} of {runs}",
                    alarms,
                    flush=True,
                )
        elif options.study == "identification":
            for name in options.vehicles:
                before, after = np.array([*pool.map(identification_run, product([name], seeds))]).T
                print(
                    f"{name}: median {np.median(before):.3f} m -> {np.median(after):.3f} m; "
                    f"halved in {(after < before / 2).sum()} of {runs}"
                )
        else:
            header("Vehicle", "Kind", "Named", "Half", "Fifth", "Kind in 5 s", "Wrong", "Missed")
            for name, kind in product(options.vehicles, options.kinds or KINDS):
                work = fault_run if options.study == "faults" else slow_run
                results = list(pool.map(work, product([name], [kind], seeds, [options.travel])))
                print_verdicts(name, kind, results, options.details)


if __name__ == "__main__":
    main()
