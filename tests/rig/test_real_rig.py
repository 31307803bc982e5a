"""`--port`, `--tap` and the pytest plugin, with a free-running virtual board for a real one."""

import os
import select
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from board_kit import micropython, wiring_of
from limphome import load_vehicle
from limphome.errors import InputError, LimphomeError
from limphome_hil.rig import open_rig, serial_rig
from limphome_hil.rig.driver import BoardDriver
from limphome_hil.rig.tap import Tap
from limphome_hil.rig.virtual.chip import LEVEL, PULSE_NS
from limphome_wire import messages
from limphome_wire.frames import FrameReader, decode, encode

WIRING = wiring_of({"channel": 15}, {"output": "valve", "channel": 3}, {"output": "dshot300"})


@contextmanager
def board_on_a_port(wiring=WIRING):
    micropython()
    with open_rig(wiring, realtime=True) as board:
        board.host_port().close()
        yield board.host_port().device


def edges(index, *samples):
    words = []
    for time_us, levels in samples:
        words += [levels >> 4, (levels & 15) << 4 | time_us >> 12 & 15, time_us & 0xFFF]
    return encode(messages.EDGES, index, len(samples), words + [0] * (36 - len(words)))


@contextmanager
def probe_on_a_port(pulse_us):
    """A probe that sees pulses of `pulse_us[0]` on GP15, or falls silent if that is None."""
    import tty

    far_end, near_end = os.openpty()
    tty.setraw(near_end)
    done = threading.Event()

    def serve():
        reader, count = FrameReader(messages.host_frames(0)), 0
        while not done.is_set():
            if select.select([far_end], [], [], 0.02)[0]:
                for frame in reader.feed(os.read(far_end, 999)):
                    words = messages.identity_words(messages.ROLE_PROBE, 0, 0)
                    os.write(far_end, encode(messages.IDENTITY, 0, decode(frame)[2], words))
            if width_us := pulse_us[0]:
                start_us = count * 20_000
                os.write(far_end, edges(2 * count, (start_us, 1 << 15), (start_us + width_us, 0)))
                count += 1

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield os.ttyname(near_end)
    finally:
        done.set()
        thread.join(1)
        os.close(far_end)
        os.close(near_end)


def run_until(driver, commands, expected):
    """A busy machine can stall this process past the board's deadline, so arm as needed."""
    for _ in range(200):
        driver.link.arm()
        if driver.run(commands) == pytest.approx(expected):
            return
    pytest.fail(f"never saw {expected}: {driver.status}")


def test_a_real_board_is_not_armed_without_confirmation():
    with board_on_a_port() as device, pytest.raises(InputError, match="Disconnect the thrusters"):
        open_rig(WIRING, port=device)


def test_a_real_board_is_followed_by_its_reports_and_can_be_reset():
    with board_on_a_port() as device, open_rig(WIRING, port=device, confirm=bool) as rig:
        assert rig.board == "serial"
        driver = BoardDriver(rig)
        run_until(driver, [0.5, -1, 0.25], [0.5, 0, 0.25])
        assert driver.freeze(0.6) == [0, 0, 0]
        assert rig._host._reported == [0, 0, 0]  # the board said so; it was not assumed
        run_until(driver, [0.5, -1, 0.25], [0.5, 0, 0.25])
        rig.reset_board()
        assert driver.run([1, 1, 1], 0.8) == [0, 0, 0]
        assert driver.link._reason.startswith(("The board restarted", "The board had no fresh"))


def test_with_a_tap_the_simulator_gets_what_the_probe_measured(monkeypatch):
    pulse_us = [1500]
    with board_on_a_port() as device, probe_on_a_port(pulse_us) as tap:
        with pytest.raises(InputError, match="Swap --port and --tap"):
            open_rig(WIRING, port=tap, tap=device)
        with open_rig(WIRING, port=device, tap=tap, confirm=bool) as rig:
            driver = BoardDriver(rig)
            driver.arm()
            pulse_us[0] = 1600
            run_until(driver, [1, 1, 1], [0.25, 0, 1])
            pulse_us[0] = None
            monkeypatch.setattr(serial_rig, "_PROBE_SILENCE_S", 0.2)
            with pytest.raises(LimphomeError, match="fell silent"):
                driver.run([1, 1, 1], 5)


def test_the_tap_unwraps_time_and_measures_no_pulse_across_lost_samples():
    tap = Tap(WIRING)
    servo, valve = 1 << 15, 1 << 3
    stream = edges(7, (30_000, 0), (65_000, servo), (66_600, valve), (85_000, servo | valve))
    stream += edges(13, (106_700, 0), (125_000, servo), (126_800, 0))
    assert tap.feed(stream) == [
        (66_600, 0, PULSE_NS, 1_600_000),
        (66_600, 1, LEVEL, 1),
        (106_700, 1, LEVEL, 0),
        (126_800, 0, PULSE_NS, 1_800_000),
    ]


def test_a_tap_needs_a_real_board():
    with pytest.raises(InputError, match="--port"):
        open_rig(WIRING, tap="anything")


def test_a_teams_own_test_runs_on_the_virtual_rig_and_on_a_real_one(tmp_path):
    (tmp_path / "test_team.py").write_text(
        "def test_failsafe(limphome_board):\n"
        "    board = limphome_board('girona500')\n"
        "    print('on', board.rig.board)\n"
        "    board.arm()\n"
        "    board.run([1, 0, 0, 0, 0], 0.1)\n"
        "    assert board.freeze(0.4) == [0] * 5\n"
    )

    def run(*options):
        plugin = ["-p", "limphome_hil.pytest_plugin"]
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "-s", *plugin, *options]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stdout

    with board_on_a_port(load_vehicle("girona500").wiring) as device:
        for options, status, said in [
            ([], 0, "on micropython-unix"),
            ([f"--limphome-port={device}"], 1, "add --limphome-thrusters-disconnected"),
            ([f"--limphome-port={device}", "--limphome-thrusters-disconnected"], 0, "on serial"),
        ]:
            got, output = run(*options)
            assert (got, said in output) == (status, True), output
