"""Puts a fitted model into the keys of a vehicle file. All other keys stay as the user had them."""

import re
from itertools import count
from pathlib import Path
from shutil import copy2
from typing import Any

import numpy as np
import tomli_w

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.files import check_table, writing
from limphome.identification.figures import Model
from limphome.model.vehicle import Vehicle, build_vehicle
from limphome.model.vehicle_file import VehicleFile

_HEADING = "# Fitted by `limphome identify`. The report beside this file gives the intervals.\n"
_MATRICES = ("inertia_kgm2", "added_mass", "linear_drag", "quadratic_drag")
_LIST_OF_NUMBERS = re.compile(r"\[\n([-+.,e\d\s]+)\]")


def fitted_vehicle(vehicle: Vehicle, model: Model) -> Vehicle:
    content, fitted, file = _content(vehicle), model.dynamics, vehicle.file
    # Only the sum of rigid and added inertia shows in the motion; the added part takes the change.
    change = (fitted.mass - vehicle.dynamics.mass).diagonal()
    added_mass = np.array(file.body.added_mass)
    to_added = np.maximum(change, -added_mass.diagonal()) * fitted.in_fluid
    changed = {
        "added_mass": added_mass + np.diag(to_added),
        "inertia_kgm2": file.body.inertia_kgm2 + np.diag((change - to_added)[3:]),
        "linear_drag": fitted.linear_drag,
        "quadratic_drag": fitted.quadratic_drag,
    }
    weight_n = file.body.mass_kg * file.gravity_mps2
    if (buoyancy_n := weight_n - fitted.net_weight_n) > 0 and not fitted.planar:
        weight_nm = weight_n * np.array(file.body.center_of_gravity_m)
        content["body"]["buoyancy_n"] = _rounded(buoyancy_n, 7)
        changed["center_of_buoyancy_m"] = (weight_nm - fitted.righting_nm) / buoyancy_n
    for key, values in changed.items():
        if not np.array_equal(values, getattr(file.body, key)):
            content["body"][key] = _rounded(values)
    for at, keys in enumerate(content["thruster"]):
        keys["gain"] = _rounded(model.gains[at] * file.thruster[at].gain)
        keys["time_constant_s"] = round(float(fitted.lag_s[at]), 3)
    return build_vehicle(check_table(content, VehicleFile))


def write_vehicle(path: Path, vehicle: Vehicle) -> Path | None:
    """Returns where the file that was at `path`, if any, has been kept."""
    content = _content(vehicle)
    for key in _MATRICES:
        matrix = np.array(content["body"].get(key, [[1.0, 1.0]] * 2))
        if np.array_equal(matrix, np.diag(matrix.diagonal())):
            content["body"][key] = matrix.diagonal().tolist()
    text = _HEADING + _on_single_lines(tomli_w.dumps(content))
    kept = _keep_copy(path, text)
    with writing(path) as file:
        file.write(text)
    return kept


def _content(vehicle: Vehicle) -> dict[str, Any]:
    """Thrust tables are in it as points, so it can be written to any folder."""
    return vehicle.file.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _rounded(values: Array | float, digits: int = 5) -> Any:
    return np.vectorize(lambda value: float(f"{value:.{digits}g}") + 0.0)(values).tolist()


def _on_single_lines(text: str) -> str:
    """tomli-w gives each number of a list a line of its own."""
    return _LIST_OF_NUMBERS.sub(lambda found: f"[{' '.join(found[1].split()).rstrip(',')}]", text)


def _keep_copy(path: Path, text: str) -> Path | None:
    """A vehicle file holds comments and measurements that exist nowhere else."""
    try:
        if not path.is_file() or path.read_bytes() == text.encode():
            return None
        names = (path.with_name(f"{path.stem}.before-{n}{path.suffix}") for n in count(1))
        return Path(copy2(path, next(name for name in names if not name.exists())))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose another path.") from None
