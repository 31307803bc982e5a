"""`limphome plan`."""

from pathlib import Path
from typing import Annotated

import typer

from limphome.errors import InputError
from limphome_cli.terminal import JsonFlag, VehicleArgument, finish, say


def plan(
    vehicle: VehicleArgument,
    goal: Annotated[str, typer.Option(metavar="N,E,D", help="North, east and down, in metres.")],
    failed: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A dead thruster; may be repeated.")
    ] = None,
    optimizer: Annotated[
        str, typer.Option(metavar="NAME", help="gauss-newton, annealing, price or esp.")
    ] = "gauss-newton",
    policy: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="spline, constant, fourier-time, fourier-state or network."
        ),
    ] = "spline",
    horizon: Annotated[float, typer.Option(metavar="S", help="The time allowed.")] = 60.0,
    seed: Annotated[int, typer.Option(min=0, help="Of the random starts.")] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="FORCES", help="Write the forces table here.")
    ] = None,
    save_controller: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the policy, for `bench --controller`.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Plan one trip, from rest at the origin to rest at a goal."""
    goal_m = _coordinates(goal)
    from limphome.planning import one_plan

    def tell(evaluations: int) -> None:
        say(f"Not there after {evaluations:,} evaluations.")

    from limphome.files import spare_inputs

    spare_inputs(out, vehicle)
    spare_inputs(save_controller, vehicle, out)
    found = one_plan.plan(
        vehicle,
        goal_m,
        failed or (),
        optimizer=optimizer,
        policy=policy,
        horizon_s=horizon,
        seed=seed,
        on_search=tell,
    )
    text = (
        f"{'Reached' if found.reached else 'Not reached'}: after {horizon:g} s it is "
        f"{found.final_distance_m:.3f} m from the goal, at {found.final_speed_mps:.3f} m/s."
    )
    if not found.reached:
        text += " Try a longer --horizon or a richer --policy; `check` says what can be survived."
    if out is not None:
        from limphome.records.tables import write_forces

        write_forces(out, found.thruster_names, found.time_s, found.force_n)
        text += f"\nForces: {out}"
    if save_controller is not None:
        from limphome.planning import controller_file

        controller_file.save_controller(found.controller, save_controller)
        text += f"\nController: {save_controller}"
    summary = {
        "reached": found.reached,
        "cost": min(found.cost, 1e30),  # JSON has no infinity
        "evaluations": found.evaluations,
        "final_distance_m": found.final_distance_m,
        "final_speed_mps": found.final_speed_mps,
    }
    finish(as_json, summary, text, found.reached)


def _coordinates(text: str) -> list[float]:
    try:
        north, east, down = map(float, text.split(","))
    except ValueError:
        raise InputError(f"the goal is {text!r}. Give three numbers, as in --goal=3,0,0.") from None
    return [north, east, down]
