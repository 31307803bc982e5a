"""The boot code, with MicroPython's modules replaced. The emulator's tests run it for real."""

import importlib
import json
import runpy
import sys
from unittest.mock import Mock, call

import pytest

from limphome_fw.hardware import Maintenance


@pytest.fixture
def start(monkeypatch, tmp_path):
    for name in ("machine", "micropython", "uctypes"):
        monkeypatch.setitem(sys.modules, name, Mock())
    monkeypatch.delitem(sys.modules, "limphome_fw.start", raising=False)
    module = importlib.import_module("limphome_fw.start")
    for name in ("Console", "gc", "sys"):
        monkeypatch.setattr(module, name, Mock())
    clock = Mock(ticks_ms=lambda: 0, ticks_diff=lambda later, earlier: later - earlier)
    monkeypatch.setattr(module, "time", clock)
    monkeypatch.chdir(tmp_path)
    return module


def install(monkeypatch, role, steps):
    with open("limphome.json", "w") as file:
        json.dump({"role": role}, file)
    built = "probe.Probe" if role == "probe" else "board.Board"
    monkeypatch.setattr(f"limphome_fw.{built}", lambda *args: Mock(step=Mock(side_effect=steps)))


@pytest.mark.parametrize("role", ["thrusters", "probe"])
def test_only_maintenance_reaches_the_prompt(start, monkeypatch, role):
    install(monkeypatch, role, [0, Maintenance])
    start.start()
    start.machine.reset.assert_not_called()


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt, SystemExit])
def test_whatever_else_escapes_the_loop_resets_the_board(start, monkeypatch, error):
    install(monkeypatch, "thrusters", [error])
    start.start()
    start.machine.reset.assert_called_once()


def test_it_waits_and_collects_garbage_only_when_nothing_is_due(start, monkeypatch):
    install(monkeypatch, "thrusters", [14_999, *[15_000] * 4, Maintenance])
    start.time.ticks_ms = Mock(side_effect=[0, 0, 1, 500, 500, 999])
    start.start()
    assert start.Console().wait.mock_calls == [call(1)] * 3
    assert (start.gc.collect.call_count, start.time.ticks_ms.call_count) == (2, 6)


def test_a_pico_gets_its_pio(start, monkeypatch):
    monkeypatch.setitem(sys.modules, "rp2", Mock())
    monkeypatch.setattr(start, "Hardware", Mock())
    start.sys.platform = "rp2"
    install(monkeypatch, "thrusters", [Maintenance])
    start.start()
    assert start.Hardware.call_args.args[1] is sys.modules["rp2"]


def test_main_turns_ctrl_c_off_and_survives_one_that_came_first(start, monkeypatch):
    monkeypatch.setattr(start, "start", Mock(side_effect=[KeyboardInterrupt, None]))
    runpy.run_module("limphome_fw.main")
    assert start.start.call_count == 2
    sys.modules["micropython"].kbd_intr.assert_called_with(-1)
