"""The bench's report: the log, what really happened, and the same fault under plain PID."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from limphome.records.page import Block, Verdict, write_page
from limphome.records.plots import Track
from limphome.records.report import run_blocks, track_of
from limphome.records.run import Run, read_run
from limphome_hil.baselines import PidAutopilot
from limphome_hil.flight import Flown, fly_scenario
from limphome_hil.rig import open_rig
from limphome_hil.scenario import Scenario


def write_bench_report(folder: Path, scenario: Scenario, board: str, flown: Flown) -> None:
    run, truth, world = read_run(folder / "run.mcap"), flown.truth, scenario.file.world
    can_repeat = scenario.file.fault and not flown.is_outside
    baseline = fly_baseline(scenario, reallocates=False) if can_repeat else None
    blocks: list[Block] = [Verdict(f"limphome {flown.outcome}", flown.arrived)]
    if baseline:
        blocks += _baseline_blocks(scenario, baseline)
    plant = f"{world.water} water, up to {world.model_error:.0%} model error"
    if flown.is_outside:
        plant = "another simulator as the plant (its own faults and true forces are unknown here)"
    blocks.append(
        f"A simulation, with seed {scenario.file.seed}, {plant} "
        f"and navigation at {world.nav_rate_hz:g} Hz. The board was {board}."
    )
    events = [fault.as_event() for fault in scenario.file.fault] + run.events
    true_force = None if flown.is_outside else (truth.time_s, truth.force_n)
    blocks += run_blocks(run, tracks(run, scenario, flown, baseline), events, true_force)
    write_page(folder / "report.html", f"{run.vehicle.name}: {scenario.name}", blocks)


def _baseline_blocks(scenario: Scenario, baseline: Flown) -> list[Block]:
    sent = "was sent home at that moment, as if by an operator. It " * bool(scenario.file.home)
    return [
        Verdict(
            f"With the same fault, a fixed mixer with PID {sent}{baseline.outcome}",
            baseline.arrived,
        ),
        "With the failed thruster also struck from its mixer at once, as PX4 can do, it "
        + fly_baseline(scenario, reallocates=True).outcome,
    ]


def fly_baseline(scenario: Scenario, reallocates: bool) -> Flown:
    with open_rig(scenario.vehicle.wiring, in_process=True, seed=scenario.file.seed) as rig:
        return fly_scenario(scenario, PidAutopilot(scenario, reallocates), rig)


def tracks(run: Run, scenario: Scenario, flown: Flown, baseline: Flown | None) -> list[Track]:
    faults_s = [fault.at_s for fault in scenario.file.fault]
    ours = track_of(run, "limphome", flown.truth.time_s, flown.truth.states, faults_s)
    if baseline is None:
        return [ours]
    time_s, states, *_ = baseline.truth
    theirs = track_of(run, "Fixed mixer with PID", time_s, states, faults_s)
    # It was sent home at the fault, which is sooner than our log's goal changes.
    is_homing = (time_s >= min(faults_s)) & bool(scenario.file.home)
    distance_m = np.where(is_homing, baseline.distance_m, theirs.distance_m)
    return [ours, replace(theirs, distance_m=distance_m, diagnoses_s=())]
