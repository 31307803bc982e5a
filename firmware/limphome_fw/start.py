"""Boots a real board. The one module that imports `machine`."""

import gc
import json
import random
import sys
import time

import machine

from limphome_fw.console import Console
from limphome_fw.hardware import Hardware, Maintenance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from limphome_fw.board import Board
    from limphome_fw.probe import Probe

CONFIG_FILE = "limphome.json"
_SLEEP_ABOVE_US = 20_000  # a wait can overrun by a whole tick of the port's scheduler
_COLLECT_AFTER_BYTES = 32_000  # a little garbage at a time keeps each pause short


def _build(console: Console) -> "Board | Probe":
    with open(CONFIG_FILE) as file:
        config = json.load(file)
    rp2 = __import__("rp2") if sys.platform == "rp2" else None
    hardware = Hardware(machine, rp2, time, console, random.getrandbits)
    if config["role"] == "probe":
        from limphome_fw.probe import Probe

        return Probe(hardware, config, __import__("uctypes").addressof)
    from limphome_fw.board import Board

    return Board(hardware, config)


def start() -> None:
    """Run until a reset. Returns to the prompt only for maintenance, with outputs neutral.

    An error before the loop begins ends at the prompt too, so a bad install can be replaced.
    """
    console = Console(sys.stdin.buffer, sys.stdout.buffer)
    step = _build(console).step
    gc.collect()
    gc.threshold(_COLLECT_AFTER_BYTES)  # type: ignore[attr-defined]
    try:
        while True:
            if step() > _SLEEP_ABOVE_US:
                console.wait(1)
    except Maintenance:
        return
    except BaseException:  # even going neutral failed
        machine.reset()
