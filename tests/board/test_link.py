import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from board_kit import wiring_of
from limphome.board.link import BoardLink, BoardMismatchError
from limphome.board.status import EscTelemetry
from limphome.board.telemetry import crc8, read_report
from limphome.errors import LimphomeError
from limphome_hil.rig import LinkFault, open_rig
from limphome_hil.rig.base import MailboxPort
from limphome_hil.rig.driver import BoardDriver
from limphome_wire import messages
from limphome_wire.frames import encode

TWO = wiring_of({}, {"neutral_us": 1520, "inverted": True}, kill_switch_pin=22)
FULL = [1.0, -1.0]


def driver_of(wiring=TWO, *faults, armed=True):
    faults = [LinkFault(**fault) for fault in faults]
    driver = BoardDriver(open_rig(wiring, in_process=True, link_faults=faults))
    if armed:
        driver.arm()
    return driver


def test_it_connects_by_itself_but_sends_no_thrust_until_it_is_armed():
    driver = driver_of(armed=False)
    assert not driver.status.connected
    assert driver.run(FULL, 3) == [0, 0]
    assert driver.status[:4] == (True, False, "The board has not been armed yet.", False)
    driver.link.arm()
    assert driver.run([0.25, -0.5], 0.25) == [0.25, -0.5]
    assert driver.status[:6] == (True, True, "", False, (0.25, -0.5), True)
    assert not driver.link.poll(driver.time_s).fresh


def test_applied_is_after_the_boards_limits():
    driver = driver_of(wiring_of({"one_way": True}, {"slew_per_s": 1.0}))
    driver.run([-1, 1], 0.25)
    assert driver.status.applied == (0, 0.2)


@pytest.mark.parametrize("stop", ["disarm", "close"])
def test_disarming_and_closing_leave_neutral_at_once(stop):
    driver = driver_of()
    driver.run(FULL, 0.2)
    driver.link.disarm(driver.time_s) if stop == "disarm" else driver.link.close()
    assert driver.freeze(0.1) == [0, 0]
    assert driver.run(FULL, 1) == [0, 0]
    assert driver.status.reason == "The host disarmed the board."


@pytest.mark.parametrize("cycles", range(5))
def test_disarming_cancels_an_arming_at_any_stage(cycles):
    driver = driver_of(armed=False)
    driver.link.arm()
    for _ in range(cycles):
        driver.link.poll(driver.time_s)
        driver.link.send([0, 0], driver.time_s)
        driver.freeze(0.05)
    driver.link.disarm(driver.time_s)
    assert not driver.link.poll(driver.time_s).armed
    assert driver.run(FULL, 1) == [0, 0]


@pytest.mark.parametrize("frozen_s", [0.25, 0.3, 0.35, 5, 1074])
def test_b1_a_host_that_froze_gets_no_thrust_when_it_returns(frozen_s):
    driver = driver_of()
    driver.run(FULL, 0.2)
    driver.freeze(frozen_s)
    assert all(driver.run(FULL) == [0, 0] for _ in range(20))
    assert "no fresh setpoint" in driver.status.reason
    driver.arm()
    assert driver.run(FULL, 0.1) == FULL


def test_a_host_that_stalls_briefly_carries_on():
    driver = driver_of()
    for _ in range(10):
        assert driver.run(FULL, 0.1) == FULL
        assert driver.freeze(0.15) == FULL


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "noise", "bytes_per_s": 5000, "probability": 0.05},
        {"kind": "loss", "probability": 0.05},
        {"kind": "delay", "delay_s": 0.05},
    ],
)
def test_b2_a_poor_link_neither_moves_a_thruster_nor_stops_it(fault):
    driver = driver_of(TWO, {"at_s": 0.5, **fault})
    driver.run([0.5, 0.25], 0.5)
    for _ in range(600):
        assert driver.run([0.5, 0.25]) == [0.5, 0.25]
        assert driver.status.armed


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"kind": "reset"}, "The board restarted"),
        ({"kind": "unplug", "until_s": 3}, "no fresh setpoint"),
        ({"kind": "loss", "until_s": 3, "probability": 1}, "no fresh setpoint"),
        ({"kind": "delay", "until_s": 3, "delay_s": 0.5}, "no fresh setpoint"),
    ],
)
def test_b5_after_a_reset_or_an_outage_the_host_says_so_and_does_not_rearm(fault, said):
    driver = driver_of(TWO, {"at_s": 1, **fault})
    assert driver.run(FULL, 1) == FULL
    driver.run(FULL, 0.35)
    assert (driver.status.armed, driver.status.applied) == (False, (0, 0))
    assert all(driver.run(FULL) == [0, 0] for _ in range(80))
    assert driver.status.connected
    assert said in driver.status.reason
    driver.arm()


def test_a_host_that_cannot_hear_the_board_stops_it():
    driver = driver_of()
    driver.link._port.read = lambda: b""
    assert driver.run(FULL, 0.45) == [0, 0]


@settings(max_examples=50)
@given(st.floats())
def test_b6_any_demand_gives_neutral_or_a_bounded_value_and_never_the_last(demand):
    driver = driver_of()
    driver.run([0.123, 0.5])
    expected = max(-1, min(1, demand)) if math.isfinite(demand) else 0
    assert driver.run([demand, 0.5], 0.1) == pytest.approx([expected, 0.5], abs=0.00026)


def test_the_wrong_number_of_commands_is_an_error():
    with pytest.raises(ValueError, match="1 commands for 2"):
        driver_of().run([0.5])


@pytest.mark.parametrize(
    "other",
    [
        wiring_of({}, {"neutral_us": 1521, "inverted": True}, kill_switch_pin=22),
        wiring_of({}, {"neutral_us": 1520}, kill_switch_pin=22),
        wiring_of({}, {"neutral_us": 1520, "inverted": True}),
        wiring_of({"channel": 2}, {"neutral_us": 1520, "inverted": True}, kill_switch_pin=22),
        wiring_of({}, {}, {}),
    ],
)
def test_b7_a_board_flashed_for_other_outputs_is_refused(other):
    driver = driver_of(other, armed=False)
    driver.link = BoardLink(TWO, driver.rig.host_port())
    with pytest.raises(BoardMismatchError, match=r"other outputs.*`limphome flash VEHICLE`"):
        driver.run(FULL)


@pytest.mark.parametrize(("word", "said"), [(0, "speaks protocol 2"), (3, "is a probe")])
def test_b7_another_protocol_or_a_probe_is_refused(word, said):
    port = MailboxPort()
    link = BoardLink(TWO, port)
    words = messages.identity_words(messages.ROLE_THRUSTERS, link._digest, 0)
    words[word] += 1
    port.to_host.put(encode(messages.IDENTITY, 0, 0, words))
    with pytest.raises(BoardMismatchError, match=f"{said}.*`limphome flash VEHICLE`"):
        link.poll(0)


def test_a_request_to_arm_does_not_wait_for_the_kill_switch_to_be_released():
    driver = driver_of()
    driver.rig.set_kill_switch(True)
    assert driver.run(FULL, 0.1) == [0, 0]
    with pytest.raises(LimphomeError, match="kill switch is on"):
        driver.arm()
    driver.rig.set_kill_switch(False)
    assert driver.run(FULL, 1) == [0, 0]
    assert not driver.status.killed


def test_a_request_to_arm_does_not_wait_for_a_board_that_is_plugged_in_later():
    driver = driver_of(TWO, {"kind": "unplug", "at_s": 0, "until_s": 3}, armed=False)
    driver.rig.start_faults()
    driver.link.arm()
    driver.run(FULL, 1)
    assert "unplugged" in driver.status.reason
    assert driver.run(FULL, 4) == [0, 0]
    assert "did not arm" in driver.status.reason


def test_the_hosts_clock_may_wrap_on_the_wire():
    driver = driver_of(armed=False)
    driver.time_s = (1 << 24) / 1000 * 1000 - 1
    driver.arm()
    assert all(driver.run(FULL, 0.1) == FULL for _ in range(20))


def test_telemetry_comes_from_those_that_report_and_goes_stale():
    esc = {"output": "dshot300"}
    driver = driver_of(wiring_of(esc, esc, {}, esc | {"motor_poles": 4}, telemetry_pin=17))
    driver.rig.set_telemetry([(3000, 12.34, 16.0), None, None, (-500, 1, 15.5)])
    driver.run(driver.neutral, 0.3)
    assert driver.status.telemetry == ((3000, 12.34, 16, 25), None, None, (500, 1, 15.5, 25))
    driver.rig.set_telemetry(None)
    driver.run(driver.neutral, 0.7)
    assert driver.status.telemetry == (None,) * 4


def test_telemetry_reference_vectors():
    assert crc8(b"123456789") == 0xF4
    report = bytes.fromhex("23 06 40 04 D2 00 FA 00 D2 7F")
    assert read_report(report, 14) == EscTelemetry(3000, 12.34, 16, 35)
    assert read_report(bytes.fromhex("FB 05 C8 00 00 00 00 00 00 96"), 14) == (0, 0, 14.8, -5)
    assert read_report(bytes(10), 14) is None
    assert read_report(b"\x22" + report[1:], 14) is None
