"""Rigs: the thruster board on the bench, whether virtual, emulated or real."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from limphome.errors import InputError, LimphomeError
from limphome.model.wiring import Wiring
from limphome_hil.rig.base import Rig
from limphome_hil.rig.link_faults import LinkFault

__all__ = ["LinkFault", "Rig", "open_rig"]


def open_rig(
    wiring: Wiring,
    *,
    realtime: bool = False,
    port: str | Path | None = None,
    tap: str | Path | None = None,
    in_process: bool = False,
    link_faults: Sequence[LinkFault] = (),
    seed: int = 0,
    notify: Callable[[str], None] = lambda message: None,
    confirm: Callable[[str], bool] = lambda question: False,
) -> Rig:
    """A rig, to be used in a `with` block.

    By default the firmware runs on MicroPython's unix port. `in_process` runs it on CPython, which
    is faster. `port` names a real board, which is armed only if `confirm` says yes, and `tap` a
    probe that measures its pins. A `port` that ends in .uf2 is a MicroPython image for an emulated
    Pico. A real board keeps real time even in lockstep: `advance` then waits for the clock.
    """
    rig: Rig
    emulated = str(port).lower().endswith(".uf2")
    if tap is not None and (port is None or emulated):
        raise InputError("--tap measures a real board. Name that board with --port.")
    if emulated:
        from limphome_hil.rig.emulator_rig import EmulatorRig

        notify("The emulated Pico runs in lockstep, far slower than real time.")
        rig = EmulatorRig(wiring, Path(str(port)))
    elif port is not None:
        from limphome_hil.rig.serial_rig import SerialRig

        rig = SerialRig(wiring, realtime, str(port), str(tap) if tap else None, notify, confirm)
    else:
        rig = _open_virtual(wiring, realtime, in_process, seed, notify)
    rig.plan_faults(link_faults, seed)
    return rig


def _open_virtual(
    wiring: Wiring, realtime: bool, in_process: bool, seed: int, notify: Callable[[str], None]
) -> Rig:
    from limphome_hil.rig.interpreter import NoMicroPythonError, find_micropython
    from limphome_hil.rig.virtual_rigs import InProcessRig, MicroPythonRig

    if not in_process:
        try:
            return MicroPythonRig(wiring, realtime, seed, find_micropython(notify))
        except NoMicroPythonError as error:
            if os.environ.get("CI", "").lower() in ("true", "1"):
                raise LimphomeError(f"{error} In CI the firmware must run on it.") from None
            notify(f"{error} For now the firmware runs on CPython.")
    return InProcessRig(wiring, realtime, seed)
