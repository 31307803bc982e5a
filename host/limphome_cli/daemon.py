"""The commands that set a vehicle up and run it: `init`, `doctor`, `run` and `simulator`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from limphome_cli.bench import ask_yes, tell_event
from limphome_cli.terminal import JsonFlag, ScenarioArgument, finish, say

_Config = Annotated[Path, typer.Argument(metavar="CONFIG", help="The daemon's configuration.")]
_Watch = Annotated[bool, typer.Option("--watch", help="For watch mode, which drives nothing.")]
_USUAL_CONFIG = Path("limphome.toml")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the files go.")] = Path(),
    vehicle: Annotated[
        str, typer.Option("--vehicle", metavar="VEHICLE", help="The vehicle to start from.")
    ] = "bluerov2-heavy",
    navigation: Annotated[
        str, typer.Option(metavar="SOURCE", help="mavlink, ros2 or json.")
    ] = "mavlink",
    watch: _Watch = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a new vehicle's files. It overwrites nothing."""
    import limphome

    paths = [str(path) for path in limphome.init(folder, vehicle, navigation, watch)]
    then = "run `limphome doctor`" if watch else "run `limphome flash vehicle.toml`"
    text = "\n".join([*(f"Wrote {path}" for path in paths), f"Edit vehicle.toml, then {then}."])
    finish(as_json, {"files": paths}, text)


def doctor(
    config: _Config = _USUAL_CONFIG,
    pulse: Annotated[
        bool, typer.Option("--pulse", help="Run each thruster briefly, to check its wiring.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Pulse without asking first.")] = False,
    listen: Annotated[
        float,
        typer.Option(
            metavar="S", min=1, max=600, help="Listen this long; move the vehicle meanwhile."
        ),
    ] = 3.0,
    as_json: JsonFlag = False,
) -> None:
    """Check the board, navigation and, on request, each thruster."""
    from limphome.daemon.doctor import Finding
    from limphome.daemon.doctor import doctor as examine

    def show(finding: Finding) -> None:
        typer.echo(f"{finding.level:<8} {finding.check:<11} {finding.text}", err=as_json)

    findings = examine(
        config,
        pulse=pulse,
        listen_s=listen,
        tell=show,
        notify=say,
        confirm=(lambda question: True) if yes else ask_yes,
    )
    problems = sum(finding.level == "problem" for finding in findings)
    summary = {"ok": not problems, "findings": [finding._asdict() for finding in findings]}
    text = f"Problems: {problems}." if problems else "No problems."
    finish(as_json, summary, text, not problems)


def run(config: _Config = _USUAL_CONFIG, as_json: JsonFlag = False) -> None:
    """Run the daemon. It starts disarmed."""
    import limphome

    log = limphome.run(config, tell_event)
    finish(as_json, {"log": log and str(log)}, f"Ended. Log: {log or 'none'}")


def simulator(
    scenario: ScenarioArgument,
    config: Annotated[
        Path | None,
        typer.Option("--config", metavar="CONFIG", help="Rehearse this configuration."),
    ] = None,
    navigation: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="mavlink, px4, ros2 or json.")
    ] = None,
    watch: _Watch = False,
    out: Annotated[
        Path, typer.Option(metavar="CONFIG", help="The configuration to write for `run`.")
    ] = Path("rehearsal.toml"),
    as_json: JsonFlag = False,
) -> None:
    """Stand in for a vehicle, to rehearse with the real `run`."""
    from limphome.daemon.service import ending_on_signals
    from limphome_hil.simulator import Simulator

    with (
        Simulator(scenario, navigation, config=config, watch=watch, notify=say) as vehicle,
        ending_on_signals() as is_signalled,
    ):
        vehicle.write_config(out)
        say(f"Ready. In another terminal: limphome run {shlex.quote(str(out))}")
        vehicle.run(is_signalled, tell_event)
    plant = vehicle.world.plant
    position_m = plant.state[:3].round(3).tolist()
    text = f"After {plant.time_s:.0f} s it was at north, east, down {position_m} m."
    finish(as_json, {"time_s": round(plant.time_s, 3), "position_m": position_m}, text)
