"""The kernel's share of the arithmetic peak, and deadlines, with narrower vectors.

Each width runs in a process of its own, with numba held to that processor's instructions.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import casadi as ca
import numpy as np
from peer_model import stepper, times
from speed_loop import recovery, worst_loss
from speed_rollouts import problem_of
from timing import best_of, header, row

from limphome import load_vehicle, plan
from limphome.compiled import compiled, inlined
from limphome.lanes import LANES, load, store
from limphome.model.state import make_state
from limphome.planning.pilot import CYCLE_S, Situation, Target
from limphome.planning.receding import RecedingPilot
from limphome.records.run import read_run
from limphome_hil.bench import bench

WIDTHS = {
    "As found": {},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,-avx512f"},
    "128-bit, no FMA": {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": "+sse4.2,-avx"},
}


@inlined
def three(values, at):
    return load(values, at), load(values, at + 1), load(values, at + 2)


@inlined
def stepped(chains, scale):
    return chains[0] * scale + scale, chains[1] * scale + scale, chains[2] * scale + scale


@compiled
def multiply_add(values, rounds, is_wide):
    """Six chains of sixteen lanes fill AVX2's registers; AVX-512's multipliers need twelve."""
    scale = load(values, 12)
    a, b, c, d = three(values, 0), three(values, 3), three(values, 6), three(values, 9)
    for _ in range(0 if is_wide else 2 * rounds):
        a, b = stepped(a, scale), stepped(b, scale)
    for _ in range(rounds if is_wide else 0):
        a, b, c, d = stepped(a, scale), stepped(b, scale), stepped(c, scale), stepped(d, scale)
    for at, value in enumerate(a + b + c + d):
        store(values, at, value)


def peak_flops():
    values, rounds = np.full((13, LANES), 0.5, np.float32), 500_000
    times_s = [best_of(partial(multiply_add, values, rounds, wide))[1] for wide in (False, True)]
    return 24 * LANES * rounds / min(times_s)


def operations_a_step(dynamics):
    """Sums, products and quotients in one step, counted by CasADi with zeros dropped."""
    count = len(dynamics.lag_s)
    x, force = ca.SX.sym("x", 13), ca.SX.sym("force", count)
    after = stepper(dynamics, 0.05)(
        ca.vertsplit(x), times(dynamics.wrench_per_n, ca.vertsplit(force))
    )
    step = ca.Function("step", [x, force], [ca.vertcat(*after)], {"cse": True})
    counted = ca.OP_ADD, ca.OP_SUB, ca.OP_MUL, ca.OP_DIV, ca.OP_SQ, ca.OP_TWICE
    of_body = sum(step.instruction_id(at) in counted for at in range(step.n_instructions()))
    return of_body + 10 * count  # each thruster's spline and lag


def first_plan(vehicle, allowed_s):
    """The dearest search, with nine starts: its time and evaluations under a deadline."""
    dynamics = vehicle.without(worst_loss(vehicle))
    target = Target(np.array([-1.0, 1.0, 0.5]), None, 0.1)
    now = Situation(0.0, dynamics, make_state(), np.zeros(len(dynamics.lag_s)), target)
    pilot, began_s = RecedingPilot(dynamics, np.random.default_rng(0)), time.perf_counter()
    pilot.steer(now, lambda: time.perf_counter() - began_s < allowed_s)
    return f"{1e3 * (time.perf_counter() - began_s):.0f} ms, {pilot.evaluations}"


def measure(name):
    peak = peak_flops()
    girona, astrobee = load_vehicle("girona500"), load_vehicle("astrobee")
    problem = problem_of(girona.dynamics, 300)
    population = np.random.default_rng(0).uniform(-0.5, 0.5, (256, 40)).astype(np.float32)
    rate = 256 * 300 / best_of(lambda: problem.score(population), 25)[1]
    share = rate * operations_a_step(girona.dynamics) / peak
    plan_s = best_of(lambda: plan(girona, (3, 0, 0), ["surge-port"]))[1]
    first_plan(astrobee, 1.0)
    searches = [first_plan(astrobee, allowed_s) for allowed_s in (np.inf, CYCLE_S / 2)]
    with tempfile.TemporaryDirectory() as folder:
        live = bench(recovery(astrobee, worst_loss(astrobee), 30), folder, realtime=True)
        run = read_run(Path(folder) / "run.mcap")
    taken_ms = 1e3 * (run.late_s + run.work_s)[run.time_s >= 0]
    row(
        name,
        f"{rate / 1e6:.0f}",
        f"{share:.0%} of {peak / 1e9:.0f}",
        f"{1e3 * plan_s:.1f}",
        *searches,
        f"{(taken_ms > 1e3 * CYCLE_S).sum()} of {len(taken_ms)}; worst {taken_ms.max():.0f} ms",
        f"{live.flown.distance_m[-1]:.2f}",
    )


def run(seed):
    header(
        "Vectors, one core",
        "M steps/s",
        "Share of peak GFLOP/s",
        "Plan (ms)",
        "First search, evaluations",
        "Told to stop at 25 ms",
        "Late cycles, live",
        "Ends from home (m)",
    )
    for name, settings in WIDTHS.items():
        environment = os.environ | settings
        subprocess.run([sys.executable, __file__, name], env=environment, check=True)


if __name__ == "__main__":
    measure(sys.argv[1])
