"""The command `check`."""

from pathlib import Path
from typing import Annotated

import typer

from limphome_cli.terminal import JsonFlag, VehicleArgument, finish, progress_bar


def check(
    vehicle: VehicleArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="HTML", help="The report, with the thrusters drawn.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say which failures a vehicle survives."""
    import limphome

    out = out or Path("limphome-runs") / f"{Path(vehicle).stem}-check.html"
    with progress_bar("Judging failures", 1.0) as progress:
        result = limphome.check(vehicle, out, progress)
    rows = [result.HEADER, *result.rows()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    text = "\n".join([*lines, "", result.headline, f"Report: {out}"])
    finish(as_json, {**result.summary(), "out": str(out)}, text)
