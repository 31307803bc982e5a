"""The report of a run, from its log."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from limphome.arrays import Array
from limphome.autopilot.mission import Mission
from limphome.events import Event
from limphome.files import check_table, spare_inputs
from limphome.model.state import POSITION
from limphome.planning.pilot import CYCLE_S
from limphome.records import plots
from limphome.records.findings import thruster_table, timeline, what_was_not_judged
from limphome.records.page import Block, Heading, Picture, write_page
from limphome.records.run import Run, read_run
from limphome.records.tables import write_states


def report(
    log: str | Path,
    out: str | Path,
    csv: str | Path | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Run:
    """Plot a run, finished or not. `csv` gets its navigation as a states table."""
    spare_inputs(out, log)
    spare_inputs(csv, log, out)
    run = read_run(log, progress)
    track = track_of(run, "As navigation saw it", run.nav_time_s, run.nav_states)
    blocks = [*what_was_not_judged(run), _summary(run), *run_blocks(run, [track], run.events)]
    write_page(Path(out), run.vehicle.name, blocks)
    if csv is not None:
        write_states(Path(csv), run.nav_time_s, run.nav_states)
    return run


def _summary(run: Run) -> str:
    armed_s = float(np.diff(run.time_s) @ run.armed[1:])
    text = f"{run.time_s[-1] - run.time_s[0]:.0f} s of log, {armed_s:.0f} s of it armed."
    if run.armed.any():
        text += " Times count from the first arming."
    if not run.is_finished:
        text += " The log was cut short; all that came before the cut is shown."
    if run.damaged_chunks:
        text += f" {run.damaged_chunks} damaged stretches of it could not be read."
    return text


def track_of(
    run: Run, title: str, time_s: Array, states: Array, faults_s: Sequence[float] = ()
) -> plots.Track:
    cycle = np.searchsorted(run.time_s, time_s).clip(max=len(run.time_s) - 1)
    axes = 2 if run.vehicle.dynamics.planar else 3
    distance_m = np.linalg.norm((states[:, POSITION] - run.goal_ned_m[cycle])[:, :axes], axis=1)
    loaded = [request["mission"] for request in run.requests if request["command"] == "route"]
    mission = check_table([run.setup.get("mission", {}), *loaded][-1], Mission)
    places = [(f"waypoint {n}", each.position_m) for n, each in enumerate(mission.waypoint, 1)]
    places[:0] = [("home", mission.home.position_m)] if mission.home else []
    diagnoses_s = [event.time_s for event in run.events if event.topic == "diagnosis"]
    return plots.Track(title, time_s, states, distance_m, faults_s, diagnoses_s, places)


def run_blocks(
    run: Run,
    tracks: Sequence[plots.Track],
    events: Sequence[Event],
    true_force: tuple[Array, Array] | None = None,
) -> list[Block]:
    is_watched = run.setup.get("board") == "watched"
    demanded = run.time_s, run.vehicle.curves.force_n(run.applied if is_watched else run.commands)
    thrust = plots.thrust(run.vehicle.thruster_names, demanded, true_force, tracks[0])
    return [
        Heading("Thrusters"),
        thruster_table(run),
        Heading("Track"),
        Picture(plots.overview(tracks), "The track from above, distance to goal, and depth"),
        Heading("Timeline"),
        *timeline(events),
        Heading("Thrust"),
        Picture(thrust, "Each thruster's force against time"),
        *_timing(run),
    ]


def _timing(run: Run) -> list[Block]:
    taken_ms = 1e3 * (run.late_s + run.work_s)
    if not np.isfinite(taken_ms).all():  # in lockstep no clock runs
        return []
    median_ms, high_ms, worst_ms = np.percentile(taken_ms, [50, 99, 100])
    late = int((taken_ms > 1e3 * CYCLE_S).sum())
    return [
        Heading("Timing"),
        f"{late} of {len(taken_ms)} cycles missed their deadline. From when it was due, a cycle "
        f"took {median_ms:.1f} ms at the median, {high_ms:.1f} ms at the 99th percentile and "
        f"{worst_ms:.0f} ms at worst.",
        Picture(plots.timing(run.time_s, taken_ms, 1e3 * CYCLE_S), "Each cycle's time"),
    ]
