"""`limphome reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from limphome_cli.terminal import JsonFlag, finish, progress_bar, say


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help="auv or psa.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where the report goes; by default a new folder in limphome-runs."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The first seed.")] = 1,
    quick: Annotated[
        bool, typer.Option("--quick", help="Few repeats: shows the report, proves nothing.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a paper's experiments, with our default planner beside them."""
    from limphome_hil.bench import new_run_folder
    from limphome_hil.papers import reproduce as papers

    folder = out or new_run_folder(f"reproduce-{papers.paper_name(paper)}")
    begun: set[str] = set()
    with progress_bar("Reproducing", 1.0) as show:

        def progress(experiment: str, done: float) -> None:
            show(done)
            if experiment not in begun:
                begun.add(experiment)
                say(experiment)

        findings = papers.reproduce(paper, folder, seed=seed, quick=quick, progress=progress)
    report = str(folder / "report.html")
    claims = [{"text": claim.text, "holds": claim.good} for claim in findings.claims]
    text = "\n".join([*(claim.text for claim in findings.claims), f"Report: {report}"])
    finish(as_json, {"report": report, "findings": claims, "figures": findings.figures}, text)
