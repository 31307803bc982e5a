"""Controller files: a policy's form and parameters, as plain TOML."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tomli_w
from pydantic import Field, model_validator

from limphome.errors import InputError
from limphome.files import FileTable, Number, Positive, blaming, find_file, load_toml, writing
from limphome.model.state import make_state
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning.controller import Controller
from limphome.planning.forms import PolicyForm
from limphome.planning.rollouts import make_flight, usable_thrusters

__all__ = ["Controller", "load_controller", "save_controller"]

FORMAT_VERSION = 1
BUNDLED_CONTROLLERS = Path(__file__).parents[1] / "controllers"


class _DrivenThruster(FileTable):
    name: str
    low_n: Number
    high_n: Number


class _ControllerFile(FileTable):
    format_version: int
    vehicle: str
    made_by: str = ""
    period_s: Annotated[float, Field(strict=True, ge=1e-4, le=1e4)]
    duration_s: Positive | None = None
    parameters: tuple[Annotated[float, Field(strict=True, ge=-1, le=1)], ...]
    policy: PolicyForm
    thruster: tuple[_DrivenThruster, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _is_readable(cls, table: Any) -> Any:
        """Ahead of the keys, since a later format will have others."""
        version = {str(key).lower(): value for key, value in table.items()}.get("format_version")
        if version is None:
            raise ValueError(
                "this is not a controller file. Make one with `train` or `plan --save-controller`."
            )
        if version != FORMAT_VERSION:
            raise ValueError(
                f"format_version is {version!r}, and this release reads {FORMAT_VERSION}. "
                "Upgrade limphome."
            )
        return table


def save_controller(controller: Controller, path: str | Path) -> None:
    dynamics, names = controller.dynamics, controller.vehicle.thruster_names
    file = _ControllerFile(
        format_version=FORMAT_VERSION,
        vehicle=controller.vehicle.name,
        made_by=controller.made_by,
        period_s=controller.period_s,
        duration_s=controller.duration_s,
        # The shortest digits that give back the same float32.
        parameters=tuple(float(str(value)) for value in controller.parameters.astype(np.float32)),
        policy=controller.form,
        thruster=tuple(
            _DrivenThruster(
                name=names[at],
                low_n=float(dynamics.force_low_n[at]) + 0.0,  # never -0
                high_n=float(dynamics.force_high_n[at]),
            )
            for at in usable_thrusters(dynamics)
        ),
    )
    with writing(Path(path)) as text:
        text.write(tomli_w.dumps(file.model_dump(exclude_none=True)))


def load_controller(name_or_path: str | Path, vehicle: Vehicle | str | Path) -> Controller:
    """A bundled controller by name, or a controller file; it must have been made for `vehicle`."""
    vehicle = load_vehicle(vehicle)
    path = find_file(name_or_path, BUNDLED_CONTROLLERS, "controller")
    file = load_toml(path, _ControllerFile)
    with blaming(path):
        return _controller(file, vehicle)


def _controller(file: _ControllerFile, vehicle: Vehicle) -> Controller:
    if file.vehicle.casefold() != vehicle.name.casefold():
        raise InputError(
            f"it was made for {file.vehicle!r}, not {vehicle.name!r}. Make one for this vehicle; "
            "if that was only renamed, change the key 'vehicle'."
        )
    driven = [vehicle.thruster_index(thruster.name) for thruster in file.thruster]
    low_n, high_n = np.zeros((2, len(vehicle.thruster_names)))
    low_n[driven] = [thruster.low_n for thruster in file.thruster]
    high_n[driven] = [thruster.high_n for thruster in file.thruster]
    dynamics = replace(vehicle.dynamics, force_low_n=low_n, force_high_n=high_n)
    if driven != usable_thrusters(dynamics).tolist():
        raise InputError(
            "its thrusters are not in the vehicle's order, or one of them cannot act. "
            "Make it again for this vehicle."
        )
    flight = make_flight(dynamics, make_state(), np.array([file.period_s]))
    needed = file.policy.policy(flight).parameter_count()
    sees = file.policy.sees
    if len(file.parameters) != needed or (sees is not None and len(sees) != len(driven)):
        raise InputError(
            f"it has {len(file.parameters)} parameters, which do not fit its policy and the "
            f"{len(driven)} thrusters that it drives. Make it again for this vehicle."
        )
    parameters = np.array(file.parameters, np.float32)
    return Controller(
        vehicle, dynamics, file.policy, parameters, file.period_s, file.duration_s, file.made_by
    )
