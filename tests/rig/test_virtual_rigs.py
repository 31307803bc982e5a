import os
import random
import signal
import subprocess
import sys
import time

import pytest

from board_kit import micropython, wiring_of
from limphome.errors import InputError, LimphomeError
from limphome.files import check_table
from limphome_hil.rig import LinkFault, interpreter, open_rig
from limphome_hil.rig.driver import BoardDriver
from limphome_hil.rig.escs import Escs
from limphome_hil.rig.virtual.chip import DSHOT_FRAME, PULSE_NS, SILENT

ESC = {"output": "dshot600"}
SIXTEEN = wiring_of(
    *[{}, ESC, {"output": "valve"}, {"slew_per_s": 3.0, "inverted": True}] * 4, telemetry_pin=17
)
ONE = wiring_of({})


def story(in_process, seed):
    faults = [
        LinkFault(kind="noise", at_s=0.5, bytes_per_s=20_000, probability=0.1),
        LinkFault(kind="loss", at_s=1),
        LinkFault(kind="reset", at_s=2.5),
    ]
    chance = random.Random(0)
    with open_rig(SIXTEEN, in_process=in_process, link_faults=faults, seed=seed) as rig:
        assert rig.board == ("cpython" if in_process else "micropython-unix")
        driver = BoardDriver(rig)
        driver.arm()
        rig.set_telemetry([(1000, 2, 16)] * 16)
        return [
            (driver.run([chance.uniform(-1, 1) for _ in range(16)]), driver.status)
            for _ in range(70)
        ]


def test_lockstep_repeats_from_a_seed_and_both_interpreters_agree_exactly():
    micropython()
    told = story(False, seed=1)
    assert told == story(False, seed=1) == story(True, seed=1) != story(True, seed=2)
    assert all(told[5][0][::4])
    assert not any(told[-1][0])


def test_a_new_pulse_width_waits_for_the_next_period():
    driver = BoardDriver(open_rig(ONE, in_process=True))
    driver.arm()
    wait_ms = -round(driver.time_s * 1000) % 20
    assert wait_ms
    assert driver.run([1]) == [pytest.approx(1 - wait_ms / 50)]


def test_b4_an_esc_that_has_not_seen_neutral_does_not_start():
    escs = Escs(wiring_of({}, ESC))
    escs.hear([(0, 0, PULSE_NS, 1_900_000), (0, 1, DSHOT_FRAME, 0xFFEE)])
    assert escs.mean_until(100) == [0, 0]
    escs.hear([(100, 0, PULSE_NS, 1_500_000), (100, 1, DSHOT_FRAME, 0)])
    escs.hear([(150, 0, PULSE_NS, 1_900_000), (150, 1, DSHOT_FRAME, 0xFFEE)])
    escs.hear([(160, 1, DSHOT_FRAME, 0x82E5)])  # a bad checksum
    assert escs.mean_until(200) == [0.5, 0.5]


def test_an_esc_coasts_on_its_last_throttle_when_the_signal_stops():
    escs = Escs(ONE)
    escs.hear([(0, 0, PULSE_NS, 1_500_000), (0, 0, PULSE_NS, 1_900_000), (0, 0, SILENT, 0)])
    assert escs.mean_until(640_000) == [0.5]


@pytest.mark.parametrize("in_process", [False, True])
def test_in_real_time_the_board_runs_on_the_clock(in_process):
    micropython()
    with open_rig(ONE, realtime=True, in_process=in_process) as rig:
        link = BoardDriver(rig).link
        give_up_s = time.monotonic() + 30
        while rig.advance(0)[0] != 0.5:
            assert time.monotonic() < give_up_s
            link.poll(time.monotonic())
            link.arm()
            link.send([0.5], time.monotonic())
            time.sleep(0.02)
        time.sleep(0.4)
        rig.advance(0)
        time.sleep(0.05)
        assert rig.advance(0) == [0]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("realtime", [False, True])
def test_the_boards_process_dies_with_a_bench_that_is_killed(realtime, tmp_path):
    micropython()
    script = (
        "import os; from board_kit import *; from limphome_hil.rig import open_rig;"
        f"rig = open_rig(wiring_of({{}}), realtime={realtime});"
        "print(rig._process.pid, flush=True); os.kill(os.getpid(), 9)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == -signal.SIGKILL
    for _ in range(500):
        try:
            with open(f"/proc/{int(done.stdout)}/stat") as stat:
                if stat.read().split()[2] == "Z":
                    return
        except OSError:
            return
        time.sleep(0.01)
    pytest.fail("the board's process lives on")


def test_a_board_that_dies_is_reported():
    micropython()
    with open_rig(ONE) as rig:
        rig._process.kill()
        with pytest.raises(LimphomeError, match="virtual board stopped"):
            rig.advance(0.05)


def test_without_micropython_it_says_so_and_uses_cpython_except_in_ci(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(interpreter.platformdirs, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setitem(sys.modules, "rattler", None)
    said = []
    assert open_rig(ONE, notify=said.append).board == "cpython"
    assert len(said) == 1
    assert "runs on CPython" in said[0]
    monkeypatch.setenv("CI", "true")
    with pytest.raises(LimphomeError, match="In CI"):
        open_rig(ONE)


def test_the_micropython_on_path_comes_first(monkeypatch, tmp_path):
    (tmp_path / "micropython").symlink_to(micropython())
    monkeypatch.setenv("PATH", str(tmp_path))
    assert interpreter.find_micropython(pytest.fail) == tmp_path / "micropython"


def test_a_kill_switch_that_is_not_wired_cannot_be_thrown():
    with pytest.raises(InputError, match="kill_switch_pin"):
        open_rig(ONE, in_process=True).set_kill_switch(True)


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"kind": "lag", "at_s": 1}, "'delay'"),
        ({"kind": "loss"}, "at_s: this key is missing"),
        ({"kind": "loss", "at_s": 1, "probability": 30}, "probability"),
        ({"kind": "loss", "at_s": 2, "until_s": 1}, "later than at_s"),
        ({"kind": "reset", "at_s": 2, "delay_s": 1}, "does nothing for kind 'reset'"),
    ],
)
def test_a_bad_link_fault_is_explained(table, said):
    with pytest.raises(InputError, match=said):
        check_table(table, LinkFault)


def test_the_busiest_pins_and_a_long_wait_fit_the_boards_heap():
    micropython()
    valve = {"output": "valve", "valve_period_ms": 10, "min_pulse_ms": 1}
    with open_rig(wiring_of(*[valve] * 15, ESC, telemetry_pin=17)) as rig:
        driver = BoardDriver(rig)
        driver.arm()
        assert driver.run([0.5] * 16, 3) == [0.5] * 16
        rig.advance(30)
        assert rig.advance(0.05) == [0] * 16
