"""The commands that control a running daemon."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from limphome.daemon.control.client import Client
from limphome.errors import InputError
from limphome_cli.status_view import status_text
from limphome_cli.terminal import JsonFlag, finish

_Socket = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="The daemon's socket, if its configuration names one."),
]
_Thruster = Annotated[str, typer.Argument(metavar="THRUSTER", help="Its name.")]
_REFRESH_S = 0.25
_HOME_CURSOR, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


def _ask(socket: Path | None, as_json: bool, request: Callable[[Client], dict[str, Any]]) -> None:
    with Client(socket) as client:
        answer = request(client)
    finish(as_json, answer, answer["text"])


def status(
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date.")] = False,
    socket: _Socket = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the daemon's mode, position, thrusters, link and timing."""
    with Client(socket) as client, suppress(KeyboardInterrupt):
        while True:
            told = client.status()
            text = json.dumps(told) if as_json else status_text(told)
            if watch and not as_json and sys.stdout.isatty():
                text = _HOME_CURSOR + text.replace("\n", _CLEAR_LINE + "\n") + _CLEAR_BELOW
            print(text, flush=True)
            if not watch:
                return
            time.sleep(_REFRESH_S)


def arm(socket: _Socket = None, as_json: JsonFlag = False) -> None:
    """Arm the board. The vehicle sets out, or holds position."""
    _ask(socket, as_json, Client.arm)


def stop(socket: _Socket = None, as_json: JsonFlag = False) -> None:
    """Put every thruster to neutral, and disarm."""
    _ask(socket, as_json, Client.stop)


def goto(
    place: Annotated[list[str], typer.Argument(metavar="N,E,D", help="Metres from the origin.")],
    heading: Annotated[float | None, typer.Option(metavar="DEG", help="On arrival.")] = None,
    speed: Annotated[float | None, typer.Option(metavar="M/S", help="On the way.")] = None,
    socket: _Socket = None,
    as_json: JsonFlag = False,
) -> None:
    """Leave the mission, go to a place, and hold there."""
    words = " ".join(place)
    try:
        north_m, east_m, down_m = map(float, words.replace(",", " ").split())
    except ValueError:
        raise InputError(f"{words!r} is no place. Give north, east and down: 3,-2,1.5") from None
    position_m = north_m, east_m, down_m
    _ask(socket, as_json, lambda client: client.goto(position_m, heading, speed_mps=speed))


def home(socket: _Socket = None, as_json: JsonFlag = False) -> None:
    """Leave the mission, and go home."""
    _ask(socket, as_json, Client.home)


def lock(thruster: _Thruster, socket: _Socket = None, as_json: JsonFlag = False) -> None:
    """Keep a thruster at neutral, and steer without it."""
    _ask(socket, as_json, lambda client: client.lock(thruster))


def unlock(thruster: _Thruster, socket: _Socket = None, as_json: JsonFlag = False) -> None:
    """Use a locked thruster again."""
    _ask(socket, as_json, lambda client: client.unlock(thruster))


def mission(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="TOML, .plan or QGC WPL 110.")],
    skip_unsupported: Annotated[
        bool, typer.Option("--skip-unsupported", help="Leave out, and list, what cannot be flown.")
    ] = False,
    socket: _Socket = None,
    as_json: JsonFlag = False,
) -> None:
    """Load a mission. An armed vehicle sets out on it at once."""
    _ask(socket, as_json, lambda client: client.load_mission(file, skip_unsupported))
