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
    from collections.abc import Callable
    from typing import Any

    from limphome_fw.board import Board
    from limphome_fw.probe import Probe

CONFIG_FILE = "limphome.json"
_SLACK_US = 15_000  # room for a garbage collection, or a wait that overruns by a scheduler's tick
_COLLECT_EVERY_MS = 500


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


def _run(step: "Callable[[], int]", console: Console, clock: "Any") -> None:
    """Collect garbage when nothing is due, so that it does not hold a valve open."""
    gc.collect()
    collected_ms = clock.ticks_ms()
    while True:
        if step() < _SLACK_US:
            continue
        if 0 <= clock.ticks_diff(clock.ticks_ms(), collected_ms) < _COLLECT_EVERY_MS:
            console.wait(1)
        else:
            gc.collect()
            collected_ms = clock.ticks_ms()


def start() -> None:
    """Run until a reset. Returns to the prompt only for maintenance, with every pin low.

    An error before the loop begins ends at the prompt too, so a bad install can be replaced.
    """
    console = Console(sys.stdin.buffer, sys.stdout.buffer)
    step = _build(console).step
    try:
        _run(step, console, time)
    except Maintenance:
        return
    except BaseException:  # even going neutral failed
        machine.reset()
