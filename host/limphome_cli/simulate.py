"""The command `simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from limphome_cli.terminal import JsonFlag, VehicleArgument, finish, say


def simulate(
    vehicle: VehicleArgument,
    forces: Annotated[Path, typer.Argument(metavar="FORCES", help="A forces table.")],
    out: Annotated[Path, typer.Option(metavar="STATES", help="The states table to write.")],
    as_json: JsonFlag = False,
) -> None:
    """Fly a forces table open loop, from rest at the origin."""
    import limphome

    result = limphome.simulate(vehicle, forces, out)
    if result.limited:
        say(f"Held to the force that they can give: {', '.join(result.limited)}.")
    summary = {"rows": len(result.time_s), "limited": result.limited, "out": str(out)}
    finish(as_json, summary, f"Wrote {len(result.time_s)} states to {out}.")
