"""The bench's report: the log, what really happened, and the same fault under plain PID."""

import math
from dataclasses import replace
from pathlib import Path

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
    baseline = fly_baseline(scenario, is_told=False) if can_repeat else None
    blocks: list[Block] = [Verdict(f"limphome {flown.outcome}", flown.arrived)]
    if baseline:
        blocks += _baseline_blocks(scenario, flown, baseline)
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


def _baseline_blocks(scenario: Scenario, flown: Flown, baseline: Flown) -> list[Block]:
    opening = "With the same fault, a fixed mixer with PID"
    if (baseline.goal_ned_m == flown.goal_ned_m).all():
        return [Verdict(f"{opening} {baseline.outcome}", baseline.arrived)]
    away_m = math.dist(baseline.truth.states[-1, :3], flown.goal_ned_m)
    return [
        Verdict(
            f"{opening} noticed nothing, carried on, and ended {away_m:.1f} m from home.", False
        ),
        "In another run it was sent home at the moment of the fault, as if by an operator. Then it "
        + fly_baseline(scenario, is_told=True).outcome,
    ]


def fly_baseline(scenario: Scenario, is_told: bool) -> Flown:
    with open_rig(scenario.vehicle.wiring, in_process=True, seed=scenario.file.seed) as rig:
        return fly_scenario(
            scenario, PidAutopilot(scenario, reallocates=False, is_told=is_told), rig
        )


def tracks(run: Run, scenario: Scenario, flown: Flown, baseline: Flown | None) -> list[Track]:
    faults_s = [fault.at_s for fault in scenario.file.fault]
    ours = track_of(run, "limphome", flown.truth.time_s, flown.truth.states, faults_s)
    if baseline is None:
        return [ours]
    time_s, states, *_ = baseline.truth
    return [
        ours,
        replace(track_of(run, "Fixed mixer with PID", time_s, states, faults_s), diagnoses_s=()),
    ]
