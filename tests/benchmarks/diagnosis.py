"""How soon faults are named, and how seldom sound thrusters are blamed.

python tests/benchmarks/diagnosis.py STUDY [--runs N] [--first SEED] [--water WATER]
"""

import argparse
import math
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from timing import header, row

sys.path.insert(0, str(Path(__file__).parents[1]))

from flying import fly
from limphome import load_vehicle
from limphome.diagnosis.readings import shortfall_sigmas
from limphome.model import scales
from vehicles import random_vehicle

SUBMERSIBLES = ("bluerov2-heavy", "bluerov2", "girona500")
MARINE = (*SUBMERSIBLES, "otter", "random")
KINDS = (
    "dead",
    "reversed",
    "stuck",
    "weak",
    "fading",
    "forward-only",
    "reverse-only",
    "intermittent",
)
EVENTS = (
    "seabed", "wall", "grounding", "snag", "surface", "out-of-water", "flooding", "payload",
    "position-freeze", "position-absent", "push", "current", "battery-sag", "velocity-zeros",
    "position-jump",
)  # fmt: skip
FADES_IN_S = 40.0


@cache
def vehicle_of(name, seed):
    return random_vehicle(seed) if name == "random" else load_vehicle(name)


def tour(vehicle, random, duration_s, world):
    """Legs of 3 to 15 m, from 2 to 14 m deep; some are passed at speed and some stopped at."""
    depth = not vehicle.dynamics.planar
    start_m = place = np.array([0.0, 0.0, depth * random.uniform(3, 10)])
    top_mps, waypoints = scales.top_speed_mps(vehicle.dynamics), []
    for _ in range(int(duration_s / 4) + 3):
        way = random.normal(size=3) * (1, 1, 0.4 * depth)
        place = place + random.uniform(3, 15) * way / np.linalg.norm(way)
        place[2] = np.clip(place[2], 2 * depth, 14)
        keys = {"position_m": place.tolist(), "radius_m": 0.5 if depth else 2.0}
        keys["cruise_speed_mps"] = top_mps * random.uniform(0.4, 0.8)
        if random.random() < 0.3:
            keys |= {"arrival_speed_mps": 0.0, "heading_deg": random.uniform(-180, 180)}
        waypoints.append(keys)
    angle, speed = random.uniform(0, 2 * math.pi), random.uniform(0, 0.2)
    current_mps = [speed * math.cos(angle), speed * math.sin(angle), 0]
    return {
        "duration_s": duration_s,
        "seed": int(random.integers(2**31)),
        "start": {"position_m": start_m.tolist(), "heading_deg": random.uniform(-180, 180)},
        "waypoint": waypoints,
        "world": {"model_error": 0.2, "current_mps": current_mps, **world},
    }


def story(flown, from_s=0.0):
    return [(round(each.time_s - from_s, 1), each.thruster, each.kind) for each in flown.diagnoses]


def sound_run(world, name, seed):
    """Ten minutes. Most tours end early, and the vehicle then keeps station."""
    random, vehicle = np.random.default_rng([seed, 99]), vehicle_of(name, seed)
    keys = tour(vehicle, random, 600.0, world)
    keys["waypoint"] = keys["waypoint"][: random.integers(5, 40)]
    closest = [0.0]

    def note(autopilot, time_s):
        if "suspect" in autopilot.monitor.states and round(time_s * 20) % 10 == 0:
            suspects = [each for each in autopilot.monitor.thrusters if each.state == "suspect"]
            closest.extend(shortfall_sigmas(each.readings) for each in suspects)

    autopilot, flown = fly(vehicle, each_cycle=note, **keys)
    return {
        "closest": max(closest),
        "verdicts": story(flown),
        "disarmed": any("Disarm" in event.text for event in flown.events),
        "suspicions": autopilot.monitor.suspicions,
        "energy": np.array(autopilot.monitor.schedule.energy),
        "notices": [event.topic for event in flown.events if event.topic in ("contact", "weight")],
    }


def fault_keys(world, name, kind, seed):
    random, vehicle = np.random.default_rng([seed, KINDS.index(kind)]), vehicle_of(name, seed)
    at_s, index = round(random.uniform(10, 40), 2), seed % len(vehicle.thruster_names)
    fault = {"at_s": at_s, "thruster": vehicle.thruster_names[index], "kind": kind}
    if kind == "stuck":
        ends_n = vehicle.dynamics.force_low_n[index], vehicle.dynamics.force_high_n[index]
        fault["force_n"] = float(random.choice(ends_n) * random.uniform(0.25, 1.0))
    if kind == "fading":
        fault |= {"kind": "weak", "ramp_s": FADES_IN_S}
    duration_s = at_s + fault.get("ramp_s", 0.0) + (45.0 if fault["kind"] == "weak" else 30.0)
    return vehicle, index, tour(vehicle, random, duration_s, world) | {"fault": [fault]}


def fault_run(world, name, kind, seed):
    """The clock starts with the fault, or when an idle thruster is next asked for a tenth."""
    vehicle, index, keys = fault_keys(world, name, kind, seed)
    fault, (_, flown) = keys["fault"][0], fly(vehicle, **keys)
    from_s, truth = fault["at_s"] + fault.get("ramp_s", 0.0), flown.truth
    demand_n = vehicle.curves.force_n(truth.commands)[:, index]
    ends_n = np.where(
        demand_n > 0,
        *(ends[index] for ends in (vehicle.dynamics.force_high_n, vehicle.dynamics.force_low_n)),
    )
    is_asked = (demand_n / ends_n >= 0.1) & (truth.time_s >= from_s)
    is_asked &= {"forward-only": demand_n < 0, "reverse-only": demand_n > 0}.get(kind, True)
    own = [each for each in flown.diagnoses if each.thruster == fault["thruster"]]
    named_s = own[0].time_s if own else math.inf
    asked_s = from_s if kind == "stuck" else min(truth.time_s[is_asked], default=math.inf)
    # One that was asked too late to be given its time is left out, if it was not named.
    had_time = asked_s < keys["duration_s"] - (20.0 if fault["kind"] == "weak" else 12.0)
    return {
        "delay_s": max(named_s - min(asked_s, named_s), 0.0)
        if own
        else math.inf
        if had_time
        else None,
        "wrong": len(own) < len(flown.diagnoses) or named_s < fault["at_s"],
        "kind": own[-1].kind if own else None,
        "story": (round(asked_s - from_s, 1), story(flown, from_s)),
    }


def event_keys(world, name, kind, seed):
    random, vehicle = np.random.default_rng([seed, 97]), vehicle_of(name, seed)
    keys, at_s = tour(vehicle, random, 70.0, world), round(random.uniform(3, 25), 1)
    event = {"at_s": at_s, "kind": kind, "until_s": at_s + random.uniform(10, 40)}
    weight_n = vehicle.file.body.mass_kg * 9.81
    thrust_n = float(scales.gross_wrench(vehicle.dynamics)[1, :3].max())
    angle = random.uniform(0, 2 * math.pi)
    way = np.array([math.cos(angle), math.sin(angle), 0])
    match kind:
        case "seabed":  # the tour goes on under it
            for waypoint in keys["waypoint"]:
                waypoint["position_m"][2] += 12
        case "surface":
            for waypoint in keys["waypoint"]:
                waypoint["position_m"][2] = random.uniform(0, 0.3)
            keys["start"]["position_m"][2] = random.uniform(0, 2)
            return vehicle, keys
        case "flooding" | "payload":
            event["weight_n"] = min(0.1 * weight_n, 0.5 * thrust_n) * random.uniform(0.3, 1)
            event["place_m"] = (0.1 * way).tolist()
        case "push":
            event["force_n"] = (thrust_n * random.uniform(0.2, 1) * way).tolist()
        case "current":
            event["current_mps"] = (random.uniform(0.2, 0.5) * way).tolist()
        case "position-jump":
            event["offset_m"] = (random.uniform(1, 4) * way).tolist()
    return vehicle, keys | {"disturbance": [event]}


def event_run(world, name, kind, seed):
    vehicle, keys = event_keys(world, name, kind, seed)
    flown = fly(vehicle, **keys)[1]
    return story(flown), {event.topic for event in flown.events} & {"contact", "weight"}


def sound_study(run_all, options, seeds):
    header(
        "Vehicle", "Hours", "False verdicts", "Disarmed", "Suspicions an hour", "Energy", "Notices"
    )
    for name in options.vehicles or MARINE:
        results = run_all(sound_run, [name], seeds)
        spent, on_tests = sum(each["energy"] for each in results)
        hours = len(results) / 6
        row(
            name, f"{hours:.1f}", sum(len(each["verdicts"]) for each in results),
            sum(each["disarmed"] for each in results),
            f"{sum(each['suspicions'] for each in results) / hours:.0f}", f"{on_tests / spent:.1%}",
            dict(Counter(topic for each in results for topic in each["notices"])),
        )  # fmt: skip
        for seed, each in zip(seeds, results, strict=True):
            if each["verdicts"] or each["disarmed"] or (options.details and each["closest"] > 3.8):
                print("   ", seed, f"{each['closest']:.1f} sigma", each["verdicts"], flush=True)


def fault_study(run_all, options, seeds):
    header(
        "Vehicle", "Fault", "Runs", "Median s", "90% s", "95% s", "In 20 s", "Right kind", "Wrong"
    )
    for name, kind in product(options.vehicles or SUBMERSIBLES, options.kinds or KINDS[:5]):
        results = run_all(fault_run, [name], [kind], seeds)
        delays_s = np.array([each["delay_s"] for each in results if each["delay_s"] is not None])
        spread = np.percentile(delays_s, [50, 90, 95], method="higher")
        truth = "weak" if kind == "fading" else kind
        row(
            name, kind, len(delays_s), *(f"{each:.2f}" for each in spread), (delays_s <= 20).sum(),
            sum(each["kind"] == truth for each in results), sum(each["wrong"] for each in results),
        )  # fmt: skip
        for seed, each in zip(seeds, results, strict=True):
            is_slow = (each["delay_s"] or 0.0) > (20 if truth == "weak" else 3)
            if options.details and (is_slow or each["wrong"] or each["kind"] not in (truth, None)):
                print("   ", seed, *each["story"], flush=True)


def event_study(run_all, options, seeds):
    header("Event", "Runs", "Blamed", "Said held", "Said heavier")
    for kind in options.kinds or EVENTS:
        afloat = kind in ("seabed", "surface", "flooding", "payload")
        names = options.vehicles or [each for each in MARINE if not (afloat and each == "otter")]
        cases = [(names[seed % len(names)], kind, seed) for seed in seeds]
        results = run_all(event_run, cases=cases)
        said = [sum(topic in topics for _, topics in results) for topic in ("contact", "weight")]
        row(kind, len(results), sum(bool(verdicts) for verdicts, _ in results), *said)
        for case, (verdicts, _) in zip(cases, results, strict=True):
            if verdicts:
                print("   ", *case, verdicts, flush=True)


STUDIES = {"sound": (sound_study, 120), "faults": (fault_study, 100), "events": (event_study, 20)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--runs", type=int, help="for each row")
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--water", default="coastal")
    parser.add_argument("--no-imu", action="store_true", help="navigation alone")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--vehicles", nargs="+")
    parser.add_argument("--kinds", nargs="+")
    parser.add_argument("--details", action="store_true", help="list slow and mistaken runs")
    options = parser.parse_args()
    study, runs = STUDIES[options.study]
    world = {"water": options.water, "imu": not options.no_imu}
    with ProcessPoolExecutor(options.workers) as pool:

        def run_all(work, *choices, cases=None):
            return list(
                pool.map(partial(work, world), *zip(*(cases or product(*choices)), strict=True))
            )

        study(run_all, options, range(options.first, options.first + (options.runs or runs)))


if __name__ == "__main__":
    main()
