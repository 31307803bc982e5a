"""Each command as a process and as a warm function call, at the usual size and ten times it."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import tomli_w
from realtime import LIMPHOME, calm_scenario, rehearsal, write_long_log
from timing import best_of, header, row

import limphome
from limphome.records.tables import write_forces
from limphome.survival.failures import all_failures
from limphome.training.task import load_task
from log_kit import simulated_log, write_table
from vehicles import random_vehicle, random_vehicle_keys


def process(*words):
    """Wall time and peak memory. A small go-between starts it, so ours is not counted as its."""
    between = (
        "import resource, subprocess, sys, time; began = time.perf_counter(); "
        "ran = subprocess.run(sys.argv[1:], capture_output=True); status = ran.returncode; "
        "assert status >= 0 and b'Traceback' not in ran.stderr, ran.stderr; "
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss; "
        "print(status, time.perf_counter() - began, peak / 1e3)"
    )
    said = subprocess.check_output([sys.executable, "-c", between, *LIMPHOME, *map(str, words)])
    return tuple(map(float, said.split()))


def starts():
    header("A whole process", "Median of 7 (s)")

    def timed(*words):
        results = [process(*words) for _ in range(8)][1:]
        assert not any(status for status, _, _ in results)
        row(f"`{' '.join(words[:2]).removesuffix(' --socket')}`", f"{np.median(results, 0)[1]:.2f}")

    timed("--help")
    with rehearsal(calm_scenario()) as bench:
        timed("status", "--socket", str(bench.start().socket))
    timed("plan", "girona500", "--goal=3,0,0", "--failed=surge-port", "--out=forces.csv")


def simulate(size, seed):
    vehicle, rows = limphome.load_vehicle("bluerov2-heavy"), 6000 * size
    force_n = np.random.default_rng(seed).uniform(-15, 15, (rows // 10, 8)).repeat(10, axis=0)
    write_forces(Path("in.csv"), vehicle.thruster_names, np.arange(rows) / 10, force_n)
    words = "simulate", "bluerov2-heavy", "in.csv", "--out=out.csv"
    return f"{rows} rows", words, lambda: limphome.simulate("bluerov2-heavy", "in.csv", "out.csv")


def check(size, seed):
    """The job is its failures, and double losses grow with the square of the thrusters."""
    thrusters = 8 if size == 1 else 32
    Path("in.toml").write_text(tomli_w.dumps(random_vehicle_keys(seed, thrusters)))
    count = len(all_failures(random_vehicle(seed, thrusters=thrusters)))
    words = "check", "in.toml", "--out=out.html"
    return f"{count} failures", words, lambda: limphome.check("in.toml", "out.html")


def logged(size, seed):
    vehicle = limphome.load_vehicle("bluerov2-heavy")
    return write_table(Path(), simulated_log(vehicle, seconds=300 * size, seed=seed, active=0.6))


def identify(size, seed):
    log, columns = logged(size, seed)
    words = "identify", "bluerov2-heavy", log, "--columns", columns, "--out=out.toml"
    return (
        f"{5 * size} minutes",
        words,
        lambda: limphome.identify("bluerov2-heavy", log, columns, "out.toml"),
    )


def replay(size, seed):
    log, columns = logged(size, seed)
    words = "replay", "bluerov2-heavy", log, "--columns", columns
    return f"{5 * size} minutes", words, lambda: limphome.replay("bluerov2-heavy", log, columns)


def report(size, seed):
    write_long_log(Path(f"{size}.mcap"), hours=size / 4)
    words = "report", f"{size}.mcap", "--out=out.html"
    return f"{15 * size} minutes", words, lambda: limphome.report(f"{size}.mcap", "out.html")


def train(size, seed):
    task = load_task("psa-stop-spin").changed(generations=2000 * size)
    words = "train", "psa-stop-spin", f"--generations={2000 * size}", "--out=net.toml"
    return f"{2000 * size} generations", words, lambda: limphome.train(task, "net.toml")


def sizes(seed):
    header("Work", "Size", "Command (s)", "Peak (MB)", "Function (s)")
    for job in (simulate, check, identify, replay, report, train):
        for size in (1, 10):
            label, words, call = job(size, seed)
            if size == 1:
                function_s = best_of(call, 1)[1]
            else:
                began_s = time.perf_counter()
                call()
                function_s = time.perf_counter() - began_s
            status, command_s, peak_mb = process(*words)
            assert status < 2, words
            row(f"`{words[0]}`", label, f"{command_s:.1f}", f"{peak_mb:.0f}", f"{function_s:.2f}")


def refusals(seed):
    header("Past a limit", "Refused in (s)")
    for name, size in (("huge.csv", 3e8), ("huge.mcap", 2e9), ("huge.toml", 1e8)):
        Path(name).touch()
        os.truncate(name, int(size))
    waypoints = [{"position_m": [at, 0, 5]} for at in range(10_001)]
    for name, keys in (
        ("many.toml", random_vehicle_keys(seed, 33)),
        ("far.toml", {"vehicle": "girona500", "waypoint": waypoints}),
        ("long.toml", {"vehicle": "girona500", "duration_s": 1e5}),
    ):
        Path(name).write_text(tomli_w.dumps(keys))
    for label, *words in (
        ("A 300 MB table", "simulate", "girona500", "huge.csv", "--out=out.csv"),
        ("A 2 GB log", "replay", "girona500", "huge.mcap"),
        ("A 100 MB vehicle file", "check", "huge.toml"),
        ("33 thrusters", "check", "many.toml"),
        ("10,001 waypoints", "bench", "far.toml"),
        ("A scenario of 28 hours", "bench", "long.toml"),
    ):
        status, taken_s, _ = process(*words)
        assert status == 2, words
        row(label, f"{taken_s:.1f}")


def run(seed):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        starts()
        refusals(seed)
        sizes(seed)
