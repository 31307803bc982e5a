"""How often the checks of navigation's axes are wrong, in the stack that `run` flies.

python tests/benchmarks/frames.py sound faulty mirrored turned reckoned --runs 40
"""

import argparse
import statistics
from collections import Counter

import numpy as np

from limphome.autopilot.supervisor import Autopilot
from limphome.daemon.navigation.frames import swap_down_and_up, swap_ned_and_enu
from limphome.estimation.measurements import ImuSample, Measurements
from limphome_hil.flight import fly_scenario
from limphome_hil.rig import open_rig
from limphome_hil.scenario import load_scenario
from limphome_hil.world import SimulatedWorld

VEHICLES = ("girona500", "bluerov2", "bluerov2-heavy", "otter")
DURATIONS_S = {"sound": 60, "faulty": 20, "mirrored": 20, "turned": 60, "reckoned": 180}
FAULTS = ("reversed", "reversed", "reversed", "dead", "stuck", "weak", "intermittent")
EVENTS = ("wall", "snag", "grounding", "position-freeze", "position-jump", "velocity-zeros")
SAID = {
    "Frame error": "frame error",
    "Unit error": "frame error",
    "The DVL": "mounting named",
    "The IMU": "IMU refused",
}


def draw(case, seed):
    random = np.random.default_rng(seed)
    base = load_scenario(f"{VEHICLES[seed % len(VEHICLES)]}-recovery")
    body, is_wrong = base.vehicle.dynamics, case not in ("sound", "faulty")
    depths_m = (random.uniform(0.3, 5, 5) * body.is_submersible).tolist()
    world = {
        "water": "coastal" if is_wrong or random.random() < 0.5 else "rough",
        "model_error": 0.2,
        "current_mps": [*random.normal(0, 0.12, 2).tolist(), 0.0],
        "imu": is_wrong or random.random() < 0.5,
        "dead_reckoning": case == "reckoned" or (not is_wrong and random.random() < 0.3),
    }
    if case in ("turned", "reckoned"):
        world["dvl_turn_deg"] = float(random.choice([-30, 30]))
    faults, events = [], []
    for name in random.permutation(base.vehicle.thruster_names)[: random.integers(1, 3)].tolist():
        fault = {"at_s": max(random.uniform(-12, 6), 0), "kind": str(random.choice(FAULTS))}
        stuck = {"force_n": 0.6 * float(body.force_high_n[0])} if fault["kind"] == "stuck" else {}
        faults += [fault | stuck | {"thruster": name}] * (case == "faulty")
    if not is_wrong and random.random() < 0.4:
        kind, at_s = str(random.choice(EVENTS)), random.uniform(0, 4)
        jump = {"offset_m": [2, -1, 0]} if kind == "position-jump" else {}
        events.append({"kind": kind, "at_s": at_s, "until_s": at_s + random.uniform(3, 20)} | jump)
    start = {"position_m": [0, 0, depths_m[0]], "heading_deg": random.uniform(-180, 180)}
    places = [{"position_m": [*random.uniform(-15, 15, 2).tolist(), z]} for z in depths_m[1:]]
    return base.changed(
        start=start, waypoint=places, fault=faults, disturbance=events, world=world, seed=seed,
        duration_s=DURATIONS_S[case],
    )  # fmt: skip


def mirrored(navigation):
    def bent(world, time_s):
        nav, imu = navigation(world, time_s)
        felt = [np.array(swap_down_and_up([*each.gyro_rps, *each.accel_mps2])) for each in imu]
        return Measurements(
            [each._replace(state=swap_ned_and_enu(each.state)) for each in nav],
            [ImuSample(s.time_s, row[:3], row[3:]) for s, row in zip(imu, felt, strict=True)],
        )

    return bent


def measure(case, seeds):
    counts, times_s, angles_deg = Counter(), [], []
    honest = SimulatedWorld.navigation
    SimulatedWorld.navigation = mirrored(honest) if case == "mirrored" else honest
    for seed in seeds:
        scenario = draw(case, seed)
        with open_rig(scenario.vehicle.wiring, in_process=True) as rig:
            autopilot = Autopilot(scenario.vehicle, scenario.file.mission())
            flown = fly_scenario(scenario, autopilot, rig)
        counts["with a verdict"] += bool(flown.diagnoses)
        for event in flown.events:
            for start, what in SAID.items():
                if event.text.startswith(start):
                    counts[what] += 1
                    times_s += [event.time_s] * (start != "The IMU")
                    if case in ("sound", "faulty"):
                        print(f"seed {seed}, {event.time_s:.1f} s: {event.text}")
                    elif start == "The DVL":
                        angles_deg.append(int(event.text.partition("°")[0].split()[-1]))
    SimulatedWorld.navigation = honest
    when = f", at a median of {statistics.median(times_s):.1f} s" if times_s else ""
    angles = f", as {min(angles_deg)}° to {max(angles_deg)}°" if angles_deg else ""
    print(f"{case}: {len(seeds)} runs of {DURATIONS_S[case]} s: {dict(counts)}{when}{angles}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=DURATIONS_S)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for each in options.cases:
        measure(each, range(options.first_seed, options.first_seed + options.runs))
