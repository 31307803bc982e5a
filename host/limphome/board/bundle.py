"""The files that go on a board."""

import json
import subprocess
import tempfile
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import mpy_cross

from limphome.board.config import digest_of
from limphome.errors import LimphomeError
from limphome.model.wiring import BoardModel

PACKAGES = ("limphome_wire", "limphome_fw")
MAIN_FILE = "main.py"
CONFIG_FILE = "limphome.json"
_HOT = ("frames", "console", "guard", "outputs", "board", "probe")
_LAST_WITH_1_23_INTERNALS = (1, 29)
_MAIN_SOURCE = "limphome_fw/main.py"


@cache
def _sources() -> dict[str, str]:
    return {
        f"{package}/{file.name}": file.read_text(encoding="utf-8")
        for package in PACKAGES
        for file in sorted(files(package).iterdir(), key=lambda file: file.name)
        if file.name.endswith(".py")
    }


def build_digest() -> int:
    """Tells one version of the firmware's source from another."""
    return digest_of(json.dumps(_sources()).encode())


def native_architecture(model: BoardModel, micropython: tuple[int, int]) -> str | None:
    """The first Pico needs machine code to keep up at 400 Hz; the other boards are faster.

    Machine code is tied to MicroPython's internals, so only versions known to match get it.
    """
    compiler = tuple(map(int, version("mpy-cross").split(".")[:2]))
    matching = micropython == compiler or (micropython < compiler <= _LAST_WITH_1_23_INTERNALS)
    return "armv6m" if model == "pico" and matching else None


def compile_module(name: str, source: str, architecture: str | None = None) -> bytes:
    """Bytecode for any port of MicroPython, or machine code for one architecture."""
    options = [f"-march={architecture}", "-X", "emit=native"] if architecture else []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.py")
        path.write_text(source, encoding="utf-8")
        compiler = mpy_cross.run(*options, "-s", name, str(path), stderr=subprocess.PIPE, text=True)
        _, errors = compiler.communicate()
        if compiler.returncode:
            raise LimphomeError(f"mpy-cross refused {name}: {errors.strip()} Reinstall limphome.")
        return path.with_suffix(".mpy").read_bytes()


@cache
def _compiled(architecture: str | None) -> dict[str, bytes]:
    return {
        name.removesuffix(".py") + ".mpy": compile_module(
            name, source, architecture if Path(name).stem in _HOT else None
        )
        for name, source in _sources().items()
        if name != _MAIN_SOURCE
    }


def firmware_files(config: dict[str, Any], architecture: str | None = None) -> dict[str, bytes]:
    """Contents by path on the board. main.py is last: until it is there, nothing starts."""
    return _compiled(architecture) | {
        CONFIG_FILE: json.dumps(config | {"build": build_digest()}).encode(),
        MAIN_FILE: _sources()[_MAIN_SOURCE].encode(),
    }


def write_files(contents: dict[str, bytes], folder: Path) -> None:
    for name, content in contents.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
