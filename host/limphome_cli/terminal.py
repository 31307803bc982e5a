"""What the commands share: results go to standard output, and all else to standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
VehicleArgument = Annotated[
    str, typer.Argument(metavar="VEHICLE", help="A bundled vehicle's name, or a vehicle file.")
]
ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A bundled scenario's name, or a scenario file.")
]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def finish(as_json: bool, summary: Mapping[str, object], text: str, goal_met: bool = True) -> None:
    print(json.dumps(summary) if as_json else text)
    if not goal_met:
        raise typer.Exit(1)


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes how much is done. Off a terminal, long work logs a line."""
    if not sys.stderr.isatty():
        yield _LineEveryWhile(label, total)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda done: bar.update(task, completed=done)


class _LineEveryWhile:
    def __init__(self, label: str, total: float) -> None:
        self._label, self._total, self._said_s = label, total, time.monotonic()

    def __call__(self, done: float) -> None:
        if time.monotonic() - self._said_s > 10.0:
            self._said_s = time.monotonic()
            say(f"{self._label}: {done / self._total:.0%}")
