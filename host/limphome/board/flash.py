"""Installs the firmware and a vehicle's configuration: over USB, or as a drag-and-drop image.

Wherever a wiring is taken, None means the bench's probe.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from limphome.board import bundle
from limphome.board.config import board_config, config_digest, probe_config
from limphome.board.identify import ask_identity
from limphome.board.pins import map_pins, oldest_micropython
from limphome.board.serial_port import SerialPort, find_board
from limphome.board.uf2 import build_image, read_base_image
from limphome.errors import InputError, LimphomeError
from limphome.model.wiring import BoardModel, Wiring
from limphome_wire import messages
from limphome_wire.frames import encode

ANSWER_TIMEOUT_S = 3.0  # an ESP32 may reboot when its port opens
REBOOT_TIMEOUT_S = 20.0
_MPREMOTE_TIMEOUT_S = 300
_MAINTENANCE_TRIES = 4

_DESCRIBE = (
    "import sys; print('board:', sys.implementation.version[:2], sys.implementation._machine)"
)
_MODEL_OF_MACHINE: dict[str, BoardModel] = {
    r"RP2040$": "pico",
    r"RP2350(-RISCV)?$": "pico2",
    r"with ESP32$": "esp32",
    r"^PYBv1\.\d with": "pyboard",
}
# Ours are removed, main.py first, so that a cut-off install starts nothing. Others' are kept.
_CLEAR = f"""
import os
for name in ('main.py', 'boot.py'):
    if name in os.listdir():
        with open(name, 'rb') as file:
            ours = b'limphome_fw.start' in file.read(2000)
        if ours:
            os.remove(name)
            continue
        kept = name + '.bak'
        while kept in os.listdir():
            kept += '.bak'
        os.rename(name, kept)
        print('kept:', kept)
for package in {bundle.PACKAGES!r}:
    if package in os.listdir():
        for name in os.listdir(package):
            os.remove(package + '/' + name)
    else:
        os.mkdir(package)
"""


class Flashed(NamedTuple):
    target: str  # the port, or the image's path
    model: BoardModel
    pins: dict[str, int | str]  # by thruster, and the board's inputs


def write_image(wiring: Wiring | None, base_path: Path, out_path: Path) -> Flashed:
    """Build a UF2 that holds MicroPython, the firmware and the configuration."""
    base = read_base_image(base_path)
    config = _config_for(wiring, base.model, base.version)
    if out_path.exists() and out_path.samefile(base_path):
        raise InputError(f"{out_path}: this is the MicroPython image. Give --out another name.")
    if out_path.suffix.lower() != ".uf2":
        raise InputError(f"{out_path}: a Pico takes only .uf2 files. End the name with .uf2.")
    architecture = bundle.native_architecture(base.model, base.version)
    image = build_image(base, bundle.firmware_files(config, architecture))
    try:
        out_path.write_bytes(image)
    except OSError as error:
        raise InputError(f"{out_path}: {error.strerror}. Check the path.") from None
    return _flashed(str(out_path), base.model, wiring, config)


def flash_board(
    wiring: Wiring | None,
    device: str | None = None,
    notify: Callable[[str], None] = lambda message: None,
) -> Flashed:
    """Install through mpremote, restart the board, and check its handshake."""
    if wiring is not None:
        config_digest(wiring)
        if wiring.model is not None:
            map_pins(wiring, wiring.model)
    role = messages.ROLE_PROBE if wiring is None else messages.ROLE_THRUSTERS
    with closing(SerialPort(device or find_board())) as port:
        if port.problem:
            raise InputError(port.problem)
        notify(f"Looking at the board on {port.device}.")
        _reach_prompt(port, role if device is None else None)
        port.release()
        try:
            model, version = _describe(port.device)
            config = _config_for(wiring, model, version)
        except InputError:
            _mpremote(port.device, "reset")  # back to what it ran before
            raise
        notify(f"Installing on a {model} with MicroPython {version[0]}.{version[1]}.")
        architecture = bundle.native_architecture(model, version)
        _install(port.device, bundle.firmware_files(config, architecture), notify)
        notify("Waiting for it to restart.")
        _verify(port, (messages.PROTOCOL, role, config["digest"], bundle.build_digest()))
        return _flashed(port.device, model, wiring, config)


def _config_for(
    wiring: Wiring | None, model: BoardModel, version: tuple[int, int]
) -> dict[str, Any]:
    oldest = oldest_micropython(model)
    if version < oldest:
        raise InputError(
            f"MicroPython {version[0]}.{version[1]} is too old for the firmware on a {model}. "
            f"Install {oldest[0]}.{oldest[1]} or later."
        )
    if wiring is None:
        if model not in ("pico", "pico2"):
            raise InputError(f"the probe needs PIO, which the {model} lacks. Use a Pico.")
        return probe_config()
    if wiring.model not in (None, model):
        raise InputError(
            f"board.model: is {wiring.model!r}, but this is a {model}. "
            "Use the other board, or change the key."
        )
    return board_config(wiring, map_pins(wiring, model))


def _flashed(
    target: str, model: BoardModel, wiring: Wiring | None, config: dict[str, Any]
) -> Flashed:
    if wiring is None:
        return Flashed(target, model, {})
    pins = {
        output.name: spec["pin"]
        for output, spec in zip(wiring.outputs, config["outputs"], strict=True)
    }
    inputs = {"(kill switch)": wiring.kill_switch_pin, "(telemetry)": wiring.telemetry_pin}
    return Flashed(target, model, pins | {k: pin for k, pin in inputs.items() if pin is not None})


def _reach_prompt(port: SerialPort, only_role: int | None) -> None:
    """Our firmware ignores Ctrl-C, so ask it to leave. One that was ever armed restarts first."""
    timeout_s = ANSWER_TIMEOUT_S
    for _ in range(_MAINTENANCE_TRIES):
        identity = ask_identity(port, timeout_s)
        if identity is None:
            return
        if only_role not in (None, identity.role):
            now = "a probe" if identity.role == messages.ROLE_PROBE else "a thruster board"
            raise InputError(
                f"the board on {port.device} is {now}. To change its job, check its wiring "
                "and name it with --port."
            )
        port.write(encode(messages.MAINTAIN, identity.session, 0, []))
        timeout_s = REBOOT_TIMEOUT_S
    raise LimphomeError(f"the board on {port.device} is armed. Run `limphome stop`, then flash.")


def _describe(device: str) -> tuple[BoardModel, tuple[int, int]]:
    said = re.search(r"board: \((\d+), (\d+)\) (.*\S)", _mpremote(device, "exec", _DESCRIBE))
    machine = said[3] if said else "board that does not give its name"
    for pattern, model in _MODEL_OF_MACHINE.items():
        if said and re.search(pattern, machine):
            return model, (int(said[1]), int(said[2]))
    raise InputError(
        f"the firmware has no pin map for a {machine}. "
        "Use a Pico, a Pico 2, an original ESP32 or a pyboard v1."
    )


def _install(device: str, contents: dict[str, bytes], notify: Callable[[str], None]) -> None:
    for kept in re.findall(r"kept: (\S+)", _mpremote(device, "exec", _CLEAR)):
        notify(f"The board's own {kept.split('.bak')[0]} is kept there as {kept}.")
    with tempfile.TemporaryDirectory() as folder:
        bundle.write_files(contents, Path(folder))
        copies = [
            word for name in contents for word in ("cp", "-f", f"{folder}/{name}", f":{name}", "+")
        ]
        _mpremote(device, *copies, "reset")


def _verify(port: SerialPort, expected: tuple[int, int, int, int]) -> None:
    deadline_s = time.monotonic() + REBOOT_TIMEOUT_S
    identity = None
    while identity is None and time.monotonic() < deadline_s:
        identity = ask_identity(port, 1.0)
    if identity is None or identity[:4] != expected:
        problem = "does not answer" if identity is None else "answers as something else"
        raise LimphomeError(
            f"the board on {port.device} {problem} after flashing. Plug it in afresh and flash "
            "again; `mpremote repl`, then Ctrl-D, shows any error that it meets while starting."
        )


def _mpremote(device: str, *commands: str) -> str:
    """`resume` spares the board a soft reset, which can leave another program's PWM pin high."""
    program = [sys.executable, "-m", "mpremote", "connect", f"port:{device}", "resume", *commands]
    try:
        done = subprocess.run(
            program,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_MPREMOTE_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        said = "it timed out"
    else:
        if done.returncode == 0:
            return done.stdout
        said = ((done.stderr.strip() or done.stdout.strip()).splitlines() or ["no message"])[-1]
    raise LimphomeError(
        f"mpremote failed on {device} ({said}). Check that the board runs MicroPython and has "
        "free space. A Pico can always be flashed with --uf2, holding BOOTSEL as you plug it in."
    )
