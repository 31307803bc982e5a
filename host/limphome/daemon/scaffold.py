"""`limphome init`: the files of a new vehicle."""

import getpass
import os
import sys
from importlib.resources import files
from pathlib import Path
from string import Template

import tomli_w

from limphome.errors import InputError, find_name
from limphome.files import MAX_TOML_BYTES, find_file, read_text
from limphome.model.scales import top_speed_mps
from limphome.model.vehicle import BUNDLED_VEHICLES, Vehicle, load_vehicle

_SOURCES = ("mavlink", "ros2", "json")


def init(
    folder: str | Path = ".",
    vehicle: str = "bluerov2-heavy",
    navigation: str = "mavlink",
    watch: bool = False,
) -> list[Path]:
    """Writes a vehicle file, configuration, mission, scenario and systemd unit.

    If any of them exists already, it writes none.
    """
    folder = Path(folder)
    source = _SOURCES[find_name(navigation, _SOURCES, "navigation")]
    if watch and source != "mavlink":
        raise InputError("watch mode reads MAVLink. Leave out --navigation.")
    contents = _contents(folder.absolute(), vehicle, source, watch)
    if taken := [name for name in contents if os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder} has {', '.join(taken)} already, so nothing was written. Use another folder."
        )
    written: list[Path] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in contents.items():
            with (folder / name).open("x", encoding="utf-8") as file:
                written.append(folder / name)
                file.write(text)
    except OSError as error:
        for path in written:
            path.unlink()
        raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from None
    return written


def _contents(folder: Path, name: str, source: str, watch: bool) -> dict[str, str]:
    path = find_file(name, BUNDLED_VEHICLES, "vehicle")
    vehicle = load_vehicle(path)
    described = read_text(path, MAX_TOML_BYTES)
    if any(keys.curve_points for keys in vehicle.file.thruster):  # its tables may be other files
        described = tomli_w.dumps(vehicle.file.model_dump(exclude_unset=True, exclude_none=True))
    command = (sys.executable, "-m", "limphome_cli", "run", str(folder / "limphome.toml"))
    route = _route(vehicle)
    return {
        "vehicle.toml": _filled("vehicle.toml", vehicle=described.strip()),
        "limphome.toml": _filled(
            "limphome.toml",
            mode="watch" if watch else "drive",
            navigation=_filled(f"navigation-{source}.toml").strip(),
        ),
        "mission.toml": _filled("mission.toml", **route),
        "scenario.toml": _filled(
            "scenario.toml",
            thruster=tomli_w.dumps({"thruster": vehicle.thruster_names[0]}).strip(),
            **route,
        ),
        "limphome.service": _filled(
            "limphome.service", user=getpass.getuser(), command=" ".join(map(unit_word, command))
        ),
    }


def _route(vehicle: Vehicle) -> dict[str, str]:
    """Short and slow, as a first dive should be."""
    body = vehicle.dynamics
    dives = body.is_submersible
    return {
        "north_m": "4.0" if body.in_fluid else "1.0",
        "depth_m": "1.5" if dives else "0.0",
        "home_depth_m": "0.5" if dives else "0.0",
        "speed_mps": f"{min(0.3, 0.5 * top_speed_mps(body)):.2g}",
    }


def _filled(template: str, **values: str) -> str:
    text = (files("limphome.daemon") / "templates" / template).read_text(encoding="utf-8")
    return Template(text).substitute(values)


def unit_word(text: str) -> str:
    """One argument of a unit's command line, which systemd neither splits nor expands."""
    escaped = "".join(
        f"\\x{ord(each):02x}" if each in '\\"' or each < " " else each for each in text
    )
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'
