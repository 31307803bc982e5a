"""The entry point. Commands import what is heavy inside their bodies, so that help is quick."""

import io
import json
import sys

import typer

from limphome.errors import InputError, LimphomeError
from limphome_cli.bench import bench, demo
from limphome_cli.campaign import campaign
from limphome_cli.check import check
from limphome_cli.controls import arm, goto, home, lock, mission, status, stop, unlock
from limphome_cli.daemon import doctor, init, run, simulator
from limphome_cli.flash import flash
from limphome_cli.identify import identify
from limphome_cli.plan import plan
from limphome_cli.replay import replay
from limphome_cli.report import report
from limphome_cli.reproduce import reproduce
from limphome_cli.simulate import simulate
from limphome_cli.terminal import say
from limphome_cli.train import train

app = typer.Typer(
    help="When a thruster fails, the vehicle notices, says which one, and gets home.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    demo,
    bench,
    plan,
    simulate,
    check,
    campaign,
    train,
    reproduce,
    identify,
    replay,
    report,
    flash,
    init,
    doctor,
    run,
    simulator,
    status,
    arm,
    stop,
    home,
    mission,
    lock,
    unlock,
):
    app.command()(_command)
# So that the minus sign of a place to the south is not taken for an option.
app.command(context_settings={"ignore_unknown_options": True})(goto)


def main() -> None:
    """Exit status: 0 done, 1 ran but the goal was not met, 2 bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show is no crash
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="limphome")
    except LimphomeError as error:
        say(f"limphome: {error}")
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)}))
        sys.exit(2 if isinstance(error, InputError) else 1)
