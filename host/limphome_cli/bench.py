"""The commands `demo` and `bench`."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from limphome.events import Event
from limphome_cli.terminal import JsonFlag, ScenarioArgument, finish, progress_bar, say

_Out = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Where the results go; by default a new folder in limphome-runs."
    ),
]
_Seed = Annotated[int | None, typer.Option(min=0, help="In place of the scenario's seed.")]
_Realtime = Annotated[bool, typer.Option("--realtime", help="Run on the clock, not in lockstep.")]
_Navigation = Annotated[
    str | None,
    typer.Option(
        metavar="SOURCE", help="In real time, send navigation as mavlink, px4, ros2 or json."
    ),
]


def demo(
    out: _Out = None,
    seed: _Seed = None,
    realtime: _Realtime = False,
    navigation: _Navigation = None,
    as_json: JsonFlag = False,
) -> None:
    """Watch a Girona500 lose a thruster, name it, and get home."""
    from limphome_hil.bench import DEMO_SCENARIO

    bench(DEMO_SCENARIO, out, seed, realtime, navigation=navigation, as_json=as_json)


def bench(
    scenario: ScenarioArgument,
    out: _Out = None,
    seed: _Seed = None,
    realtime: _Realtime = False,
    port: Annotated[str | None, typer.Option(metavar="DEV", help="Use this real board.")] = None,
    tap: Annotated[
        str | None, typer.Option(metavar="DEV", help="A probe board that measures its pins.")
    ] = None,
    controller: Annotated[
        str | None, typer.Option(metavar="FILE", help="Steer with a saved or bundled controller.")
    ] = None,
    navigation: _Navigation = None,
    plant: Annotated[
        str | None,
        typer.Option(
            metavar="json:HOST:PORT", help="A simulator that speaks ArduPilot's SITL JSON protocol."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run daemon, firmware and simulator in a loop."""
    from limphome_hil.bench import bench as run_bench
    from limphome_hil.bench import new_run_folder
    from limphome_hil.scenario import load_scenario

    loaded = load_scenario(scenario)
    folder = out or new_run_folder(loaded.name)
    coming = sorted(loaded.file.fault, key=lambda fault: fault.at_s)
    with ExitStack() as stack:
        # Opened at the first cycle, so that it does not draw over a question.
        bars: list[Callable[[float], None]] = []

        def show_progress(time_s: float) -> None:
            if not bars:
                bars.append(stack.enter_context(progress_bar("Flying", loaded.file.duration_s)))
            bars[0](time_s)
            while coming and time_s >= coming[0].at_s:
                tell_event(coming.pop(0).as_event())

        result = run_bench(
            loaded,
            folder,
            seed=seed,
            realtime=realtime,
            port=port,
            tap=tap,
            controller=controller,
            navigation=navigation,
            plant=plant,
            tell=tell_event,
            progress=show_progress,
            notify=say,
            confirm=ask_yes,
        )
    text = f"It {result.flown.outcome}\nReport: {folder / 'report.html'}"
    finish(as_json, result.summary(), text, result.arrived)


def tell_event(event: Event) -> None:
    say(f"{event.time_s:7.2f} s  {event.topic:<10} {event.text}")


def ask_yes(question: str) -> bool:
    say(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
