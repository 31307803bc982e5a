"""`limphome flash`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from limphome.errors import InputError


def flash(
    vehicle: Annotated[
        str | None, typer.Argument(help="A bundled vehicle's name, or a vehicle file.")
    ] = None,
    port: Annotated[
        str | None, typer.Option(metavar="DEV", help="The board's serial port. Default: find it.")
    ] = None,
    uf2: Annotated[
        Path | None,
        typer.Option(metavar="BASE", help="Build a drag-and-drop image on this MicroPython image."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="IMAGE", help="The image to write.")] = None,
    probe: Annotated[
        bool, typer.Option("--probe", help="Make the board a probe for `bench --tap` instead.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Install the firmware and a vehicle's outputs on a board."""
    import limphome
    from limphome.board.flash import flash_board, write_image

    if vehicle is None and not probe:
        raise InputError("no vehicle is named. Run `limphome flash VEHICLE`, or add --probe.")
    if (uf2 is None) != (out is None):
        raise InputError("--uf2 and --out go together. Write `--uf2 BASE --out IMAGE`.")
    if uf2 is not None and port is not None:
        raise InputError("--uf2 builds an image and uses no port. Remove --port, or --uf2.")
    wiring = None if probe or vehicle is None else limphome.load_vehicle(vehicle).wiring
    if uf2 is not None and out is not None:
        flashed = write_image(wiring, uf2, out)
        done = (
            f"Wrote {flashed.target} for a {flashed.model}. Hold BOOTSEL as you plug the board "
            "in, and copy the image onto it. It replaces every file on the board."
        )
    else:
        flashed = flash_board(wiring, port, lambda message: typer.echo(message, err=True))
        done = f"Flashed and verified the {flashed.model} on {flashed.target}."
    if as_json:
        typer.echo(json.dumps(flashed._asdict()))
        return
    typer.echo(done)
    if probe:
        typer.echo("Wire the output of channel n to the probe's GPn, and join the grounds.")
    for name, pin in flashed.pins.items():
        typer.echo(f"  pin {pin!s:<4} {name}")
