"""The files that go on a board."""

import json
import subprocess
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import mpy_cross

from limphome.board.config import digest_of
from limphome.errors import LimphomeError

PACKAGES = ("limphome_wire", "limphome_fw")
MAIN_FILE = "main.py"
CONFIG_FILE = "limphome.json"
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


def compile_module(name: str, source: str) -> bytes:
    """Bytecode for any port of MicroPython. A board starts it ten times sooner than source."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.py")
        path.write_text(source, encoding="utf-8")
        compiler = mpy_cross.run("-s", name, str(path), stderr=subprocess.PIPE, text=True)
        _, errors = compiler.communicate()
        if compiler.returncode:
            raise LimphomeError(f"mpy-cross refused {name}: {errors.strip()} Reinstall limphome.")
        return path.with_suffix(".mpy").read_bytes()


@cache
def _compiled() -> dict[str, bytes]:
    return {
        name.removesuffix(".py") + ".mpy": compile_module(name, source)
        for name, source in _sources().items()
        if name != _MAIN_SOURCE
    }


def firmware_files(config: dict[str, Any]) -> dict[str, bytes]:
    """Contents by path on the board. main.py is last: until it is there, nothing starts."""
    return _compiled() | {
        CONFIG_FILE: json.dumps(config | {"build": build_digest()}).encode(),
        MAIN_FILE: _sources()[_MAIN_SOURCE].encode(),
    }


def write_files(contents: dict[str, bytes], folder: Path) -> None:
    for name, content in contents.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
