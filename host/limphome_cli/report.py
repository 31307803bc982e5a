"""The command `report`."""

from pathlib import Path
from typing import Annotated

import typer

from limphome_cli.terminal import JsonFlag, finish, progress_bar


def report(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="An MCAP log that limphome wrote.")],
    out: Annotated[Path, typer.Option(metavar="HTML", help="The report to write.")],
    csv: Annotated[
        Path | None, typer.Option(metavar="STATES", help="Also write navigation as a states table.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Plot a run, finished or not."""
    import limphome

    with progress_bar("Reading the log", 1.0) as progress:
        run = limphome.report(log, out, csv, progress)
    diagnoses = [event.as_diagnosis() for event in run.events if event.topic == "diagnosis"]
    summary = {
        "out": str(out),
        "finished": run.is_finished,
        "thrusters": run.thrusters,
        "diagnoses": diagnoses,
    }
    finish(as_json, summary, "The log was cut short. " * (not run.is_finished) + f"Report: {out}")
