"""The command `identify`."""

from pathlib import Path
from typing import Annotated

import typer

from limphome_cli.replay import LOG_HELP, ColumnsOption
from limphome_cli.terminal import JsonFlag, VehicleArgument, finish, progress_bar, say


def identify(
    vehicle: VehicleArgument,
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help=LOG_HELP)],
    out: Annotated[
        Path,
        typer.Option(
            metavar="VEHICLE", help="The fitted file to write; the report goes beside it."
        ),
    ],
    columns: ColumnsOption = None,
    check: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="LOG", help="A log to try the fit on, not to fit to. May be repeated."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit a vehicle's mass, drag, buoyancy and thrust to logs."""
    import limphome

    with progress_bar("Fitting", 1.0) as progress:
        found = limphome.identify(vehicle, logs, columns, out, check or (), progress)
    for note in found.notes:
        say(note)
    lines = [found.verdict]
    if found.identified:
        for each in found.predictions:
            before, fitted = (each.rms_error(model) for model in ("before", "fitted"))
            changes = (
                f"{name} {before[axis]:.3f} to {fitted[axis]:.3f}"
                for name, axis in (("surge", 0), ("sway", 1), ("heave", 2), ("yaw", 5))
                if before[axis]
            )
            lines.append(f"{each.log}: error 2 s ahead (m/s, rad/s): {', '.join(changes)}")
        lines.append(f"Vehicle: {out}")
    lines += [f"Report: {found.report}"] if found.report else []
    summary = found.summary() | {"out": str(out) if found.identified else None}
    finish(as_json, summary, "\n".join(lines), found.identified)
