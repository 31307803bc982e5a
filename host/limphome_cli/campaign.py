"""The command `campaign`."""

from pathlib import Path
from typing import Annotated

import typer

from limphome_cli.terminal import JsonFlag, ScenarioArgument, finish, progress_bar


def campaign(
    scenario: ScenarioArgument,
    runs: Annotated[int, typer.Option(help="How many; each is flown by every method.")] = 100,
    faults: Annotated[str, typer.Option(help="dead, other, double, all or none.")] = "dead",
    seed: int = 0,
    duration: Annotated[float, typer.Option(metavar="S", help="Of each run.")] = 180.0,
    current: Annotated[float, typer.Option(metavar="M/S", help="The strongest drawn.")] = 0.2,
    baselines: Annotated[bool, typer.Option(help="Also fly the two PID baselines.")] = True,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A campaign found there is resumed.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="By default, one for each core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Fly many runs over faults, goals, currents and model error."""
    from limphome_hil.campaign.runner import campaign as run_campaign

    with progress_bar("Flying", 1.0) as progress:
        result = run_campaign(
            scenario,
            out,
            runs=runs,
            faults=faults,
            seed=seed,
            duration_s=duration,
            max_current_mps=current,
            baselines=baselines,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    lines = [f"{method:<14} {result.rate(method)}" for method in result.outcomes]
    finish(as_json, result.summary(), "\n".join([*lines, f"Report: {result.out / 'report.html'}"]))
