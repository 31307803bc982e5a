"""The command `replay`."""

from pathlib import Path
from typing import Annotated

import typer

from limphome_cli.terminal import JsonFlag, VehicleArgument, finish, progress_bar

LOG_HELP = "Our MCAP, ArduSub's tlog or BIN, or a table with --columns."
ColumnsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Says what a table's columns hold.")
]


def replay(
    vehicle: VehicleArgument,
    log: Annotated[Path, typer.Argument(metavar="LOG", help=LOG_HELP)],
    columns: ColumnsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the daemon's diagnosis over a log."""
    import limphome

    with progress_bar("Replaying", 1.0) as progress:
        result = limphome.replay(vehicle, log, columns, progress)
    lines = [result.unjudged] * bool(result.unjudged)
    lines += result.notes
    lines += [f"{event.time_s:8.1f} s  {event.text}" for event in result.events]
    if not result.diagnoses and len(result.sound) == len(result.thrusters):
        lines.append(f"No fault found in {result.duration_s:.0f} s of log.")
    width = max(map(len, result.thrusters))
    lines += [f"  {name:<{width}}  {state}" for name, state in result.thrusters.items()]
    summary = {
        "diagnoses": [event.as_diagnosis() for event in result.diagnoses],
        "thrusters": [{"name": name, "state": state} for name, state in result.thrusters.items()],
        "unjudged": result.unjudged,
        "duration_s": result.duration_s,
        "untested": result.untested,
        "notes": result.notes,
    }
    finish(as_json, summary, "\n".join(lines))
