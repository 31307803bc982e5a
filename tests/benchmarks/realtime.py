"""Measures the daemon on the clock: `limphome run` as a process, against the simulator.

python tests/benchmarks/realtime.py {sources,soak,busy,kill,long-log}
"""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "daemon"))
from rehearsal_kit import LIMPHOME, calm_scenario, rehearsal, wait_for

from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.estimation.measurements import Measurements, NavSample
from limphome.model.state import make_state
from limphome.model.vehicle import load_vehicle
from limphome.planning.pilot import CYCLE_S
from limphome.records.log import LogWriter, Timing
from limphome.records.run import read_run
from limphome_hil.scenario import load_scenario

TOUR_M = [(12, 0, 5), (8, 10, 3), (-4, 6, 6), (0, -8, 2)]


def resident_mb(pid):
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 1e6


def outcome(bench):
    """Ends the daemon, and sums up its log."""
    told = bench.client.status()
    home_m = bench.simulator.scenario.file.home.position_m
    distance_m = float(np.linalg.norm(bench.simulator.world.plant.state[:3] - home_m))
    bench.process.terminate()
    bench.process.wait()
    run = read_run(bench.log)
    taken_ms = 1e3 * (run.late_s + run.work_s)[run.time_s >= 0]
    return {
        "board": bench.simulator.rig.board,
        "from_home_m": round(distance_m, 3),
        "diagnoses": [
            (round(each.time_s, 1), each.thruster, each.kind)
            for each in run.events
            if each.topic == "diagnosis"
        ],
        "cycles": len(taken_ms),
        "late": int((taken_ms > 1e3 * CYCLE_S).sum()),
        "median_p99_p999_worst_ms": np.percentile(taken_ms, [50, 99, 99.9, 100]).round(1).tolist(),
        "link_faults": told["board"]["link_faults"],
        "armed_throughout": bool(run.armed[run.time_s >= 0].all()),
        "log_mb": round(bench.log.stat().st_size / 1e6, 1),
        "load": round(os.getloadavg()[0], 1),
    }


def fly_demo(navigation):
    scenario = load_scenario("girona500-recovery")
    with rehearsal(scenario.changed(duration_s=3600), navigation) as bench:
        bench.start().arm()
        time.sleep(scenario.file.duration_s)
        return {"navigation": navigation} | outcome(bench)


def sources(options):
    for navigation in options.navigation or ("mavlink", "px4", "ros2", "json"):
        yield fly_demo(navigation)


def busy(options):
    """Two processes spin at the daemon's own priority."""
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            spin = "import time\nend = time.time() + 400\nwhile time.time() < end: pass"
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", spin]))
            stack.callback(spinner.kill)
        yield fly_demo("mavlink")


def soak(options):
    """A tour with four faults, a client polling `status`, and home at the end."""
    total_s = 60 * options.minutes
    spells = [
        (0.03, 0.25, "surge-port", "dead"),
        (0.33, 0.45, "heave-bow", "weak"),
        (0.50, 0.62, "sway", "reversed"),
        (0.70, 2.00, "surge-starboard", "dead"),
    ]
    faults = [
        {"at_s": start * total_s, "until_s": end * total_s, "thruster": name, "kind": kind}
        for start, end, name, kind in spells
    ]
    world = {"current_mps": [0.06, 0.08, 0], "model_error": 0.2}
    scenario = calm_scenario(fault=faults, world=world, duration_s=total_s + 600)
    with rehearsal(scenario, "mavlink") as bench:
        bench.start().arm()
        started_s, memory_mb, leg = time.monotonic(), [], 0
        while (elapsed_s := time.monotonic() - started_s) < total_s:
            time.sleep(1.0)
            memory_mb.append(resident_mb(bench.process.pid))
            told = bench.client.status()
            if elapsed_s > total_s - 120:
                if told["goal"]["name"] != "home":
                    bench.client.home()
            elif told["mode"] not in ("travelling", "homing"):
                bench.client.goto(TOUR_M[leg % len(TOUR_M)])
                leg += 1
        sixths = [round(float(part.max()), 1) for part in np.array_split(np.array(memory_mb), 6)]
        yield outcome(bench) | {"legs": leg, "resident_mb_in_each_sixth": sixths}


def kill(options):
    """From the signal until the simulator reads neutral on every pin."""
    for number in (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM):
        neutral_ms, lacking_s = [], []
        for attempt in range(options.repeats):
            with rehearsal(calm_scenario(waypoint=[])) as bench:
                bench.start().push()
                time.sleep(0.5 + 0.537 * attempt % 1.0)
                told, asked_s = bench.client.status(), time.perf_counter()
                assert bench.thrust > 0.9
                signalled_s = time.perf_counter()
                bench.process.send_signal(number)
                wait_for(lambda bench=bench: bench.thrust == 0, "neutral")
                time.sleep(0.5)
                after = [each for each in list(bench.outputs) if each[0] > signalled_s]
                last_s = max((at_s for at_s, thrust in after if thrust), default=signalled_s)
                neutral_ms.append(1e3 * (min(at for at, _ in after if at > last_s) - signalled_s))
                run = read_run(bench.log)
                logged_s = run.time_s[-1] - run.time_s[0]
                lacking_s.append(told["time_s"] + signalled_s - asked_s - logged_s)
        yield {
            "signal": number.name,
            "neutral_ms": np.round(sorted(neutral_ms)).tolist(),
            "log_lacks_at_most_s": round(max(lacking_s), 2),
        }


def write_long_log(path, hours):
    """Eight thrusters, noisy values, and a chunk each half second, as the daemon writes them."""
    vehicle, random = load_vehicle("bluerov2-heavy"), np.random.default_rng(1)
    with LogWriter(path, vehicle, {}) as log:
        for cycle in range(round(3600 * hours / CYCLE_S)):
            time_s = cycle * CYCLE_S
            if cycle % 10 == 0:
                turn = time_s / 300
                place = make_state((50 * np.sin(turn), 30 * np.cos(turn / 3), 5), (0, 0, turn))
                states = place + random.normal(0, 0.01, (10, 13))
                thrusts = 0.4 * np.sin(turn) + random.normal(0, 0.1, (10, 8))
                log.write_waiting()
            state, commands = states[cycle % 10], thrusts[cycle % 10]
            board = BoardStatus(True, True, "", False, commands.round(3).tolist(), True, ())
            decision = Decision(commands, "travelling", [], False, None, state, np.zeros(3))
            samples = [NavSample(time_s, state)] * (cycle % 2)
            log.cycle(
                time_s,
                Measurements(samples),
                board,
                decision,
                Timing(0.0, 0.003 + abs(state[7]) / 9),
            )


def long_log(options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.mcap"
        write_long_log(path, options.hours)
        started_s = time.perf_counter()
        out = options.keep or Path(folder) / "report.html"
        process = subprocess.Popen([*LIMPHOME, "report", path, "--out", out], stdout=sys.stderr)
        _, status, used = os.wait4(process.pid, 0)
        assert status == 0
        yield {
            "log_mb": round(path.stat().st_size / 1e6),
            "wall_s": round(time.perf_counter() - started_s, 1),
            "cpu_s": round(used.ru_utime + used.ru_stime, 1),
            "peak_mb": round(used.ru_maxrss / 1e3),
        }


if __name__ == "__main__":
    jobs = {"sources": sources, "soak": soak, "busy": busy, "kill": kill, "long-log": long_log}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--navigation", action="append")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", help="where to leave the long log's report")
    arguments = parser.parse_args()
    for result in jobs[arguments.job](arguments):
        print(json.dumps(result), flush=True)
