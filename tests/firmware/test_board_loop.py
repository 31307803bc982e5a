"""The firmware's loop, on CPython, where coverage and mutation can reach it."""

import pytest

from board_kit import RawHost, wiring_of
from limphome.board.config import config_digest
from limphome_fw.outputs import Servo
from limphome_hil.rig import open_rig
from limphome_hil.rig.virtual.chip import SILENT, Chip
from limphome_wire import messages

MIXED = ({"neutral_us": 1520, "rate_hz": 400}, {"output": "valve"}, {"output": "dshot300"})
NEUTRAL_PINS = [1_520_000, 0, 0]
FULL = [2000, 2000, 2000]
ESC = {"output": "dshot300"}


def host_of(thrusters=MIXED, **board):
    return RawHost(open_rig(wiring_of(*thrusters, **board), in_process=True))


def at_full_thrust(**board):
    host = host_of(**board).arm()
    assert host.hold(FULL, 100) == [1, 1, 1]
    assert host.applied == FULL
    return host


def pins(host):
    return [host.pin(place)[-1][1] for place in range(3)]


def reset_times_us(host):
    return [time_us for time_us, place, kind, _ in host.signals if kind == SILENT and place == 1]


def reports(host):
    return [words for kind, _, _, words in host.replies if kind == messages.TELEMETRY]


def test_b3_b4_it_boots_at_its_own_neutral_and_never_stops_sending_it():
    host = host_of()
    host.wait(10_000)
    assert [set(host.pin(place)) for place in range(3)] == [{(0, at)} for at in NEUTRAL_PINS]
    assert host.replies == []  # it speaks only when spoken to
    assert (host.look().state, host.applied) == (messages.REASON_BOOT, [0, 0, 0])
    assert host.rig._board._chip.watchdog is None


def test_hello_is_answered_with_its_identity_and_the_hosts_time():
    host = host_of()
    host.wait(7)
    host.send(host.frame(messages.HELLO))
    ((kind, _, time_ms, words),) = host.replies
    assert (kind, time_ms) == (messages.IDENTITY, 7)
    assert messages.read_identity(words) == (1, 0, config_digest(host.rig.wiring), 0)


def test_arming_is_explicit_and_at_neutral():
    host = host_of().look()
    host.send(host.setpoint(FULL))
    host.send(host.arm_frame())
    assert not host.armed
    host.send(host.frame(messages.PREPARE))
    assert host.state == messages.FLAG_OFFERED + messages.REASON_BOOT
    host.send(host.setpoint(FULL))
    assert host.send(host.arm_frame(), 100) == [0, 0, 0]
    assert (host.state, host.applied) == (messages.FLAG_ARMED, [0, 0, 0])


@pytest.mark.parametrize("word", range(3))
def test_b7_the_board_refuses_another_protocol_or_configuration(word):
    host = host_of()
    host.send(host.frame(messages.PREPARE))
    words = messages.arm_words(config_digest(host.rig.wiring))
    words[word] ^= 1
    host.send(host.frame(messages.ARM, words))
    assert not host.armed


@pytest.mark.parametrize("thrusters", [MIXED, MIXED[:1]])
def test_b1_silence_ends_in_neutral_by_the_deadline_and_latches(thrusters):
    host = host_of(thrusters).arm()
    full = FULL[: len(thrusters)]
    host.hold(full, 100)
    last_us = host.now_us - 50_000
    host.wait(1000)
    for place in range(len(thrusters)):
        time_us, value = host.pin(place)[-1]
        assert value == NEUTRAL_PINS[place]
        assert 247_000 <= time_us - last_us <= 250_000
    assert not any(host.hold(full, 100))
    assert (host.armed, host.reason, any(host.applied)) == (False, messages.REASON_TIMEOUT, False)


def test_frames_of_an_earlier_arming_do_nothing():
    host = at_full_thrust()
    old_arm, old_session = host.arm_frame(), host.session
    host.send(host.frame(messages.STOP), 0)
    assert (host.armed, host.reason, pins(host)) == (False, messages.REASON_HOST, NEUTRAL_PINS)
    host.send(host.frame(messages.PREPARE) + old_arm)
    assert not host.armed
    host.arm().wait(5)
    assert host.send(host.setpoint(FULL, session=old_session), 50) == [0, 0, 0]


def test_b5_a_replay_of_everything_before_a_reset_does_nothing():
    host = host_of()
    sent, write = [], host.port.write
    host.port.write = lambda data: (sent.append(data), write(data))
    host.arm().hold(FULL, 100)
    host.rig.reset_board()
    host.wait(300)
    for data in list(sent):
        assert host.send(data, 20) == [0, 0, 0]
    assert (host.armed, host.reason) == (False, messages.REASON_BOOT)


def test_sessions_differ_even_if_the_random_source_is_stuck():
    sessions = set()
    for booted_ms in (1, 2):
        host = host_of()
        host.rig._board._random_bits = lambda count: 0
        host.wait(booted_ms)
        sessions.add(host.arm().session)
    assert len(sessions) == 2


def test_the_newest_of_a_burst_wins_and_gets_the_one_reply():
    host = host_of().arm()
    host.wait(10)
    host.replies.clear()
    host.send(host.setpoint([1, 0, 0], late_ms=5) + host.setpoint([2, 0, 0]))
    assert (host.applied, len(host.replies)) == ([2, 0, 0], 1)


@pytest.mark.parametrize("level", ["high", "low"])
def test_the_kill_switch_stops_at_once_and_releasing_it_restarts_nothing(level):
    host = at_full_thrust(kill_switch_pin=22, kill_switch_level=level)
    host.rig.set_kill_switch(True)
    host.wait(0)
    assert pins(host) == NEUTRAL_PINS
    host.send(host.frame(messages.PREPARE))
    assert host.state == messages.FLAG_KILLED + messages.REASON_KILL_SWITCH
    host.rig.set_kill_switch(False)
    assert host.hold(FULL, 100) == [0, 0, 0]
    assert host.state == messages.REASON_KILL_SWITCH
    host.arm()


def test_an_exception_ends_in_neutral(monkeypatch):
    host = at_full_thrust()
    with monkeypatch.context() as patch:
        patch.setattr(host.rig._console, "read", lambda: 1 / 0)
        host.wait(0)
    assert pins(host) == NEUTRAL_PINS
    assert (host.look().armed, host.reason) == (False, messages.REASON_EXCEPTION)


def test_an_exception_that_persists_ends_in_a_reset(monkeypatch):
    host = at_full_thrust()
    monkeypatch.setattr(host.rig._board._firmware, "_service", lambda: 1 / 0)
    start_us = host.now_us
    host.wait(600)
    assert reset_times_us(host) == [pytest.approx(start_us + 499_000, abs=1000)]


def test_an_error_while_going_neutral_is_not_swallowed(monkeypatch):
    host = at_full_thrust()
    monkeypatch.setattr(Servo, "set", lambda servo, value: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        host.send(host.frame(messages.STOP))


def test_a_hang_ends_in_neutral_by_the_timer_and_then_in_a_watchdog_reset():
    host = host_of().arm()
    host.hold(FULL, 50)
    host.send(host.setpoint(FULL), 0)
    start_us = host.now_us
    host.rig.hang_board()
    host.wait(250)
    assert pins(host) != NEUTRAL_PINS
    host.wait(15)
    assert pins(host) == NEUTRAL_PINS
    assert host.rig._board._firmware._guard.reason == messages.REASON_STALL
    host.wait(1000)
    assert reset_times_us(host) == [pytest.approx(start_us + 505_000, abs=5000)]
    assert (host.look().armed, host.reason) == (False, messages.REASON_WATCHDOG)


def test_the_timer_leaves_a_late_loop_and_a_disarmed_board_alone():
    host = at_full_thrust()
    host.send(host.setpoint(FULL), 0)
    board = host.rig._board
    board.now_us += 256_999
    board._chip.timer_callback(None)
    assert pins(host) != NEUTRAL_PINS
    assert board.take_signals() == []
    board.now_us += 1
    board._chip.timer_callback(None)
    assert len(board.take_signals()) == 3
    board._chip.timer_callback(None)
    assert board.take_signals() == []


def test_the_watchdog_starts_once_and_an_idle_board_feeds_it():
    host = host_of(MIXED[:2]).arm()
    watchdog = host.rig._board._chip.watchdog
    host.wait(5000)
    host.arm()
    assert (host.rig._board._chip.watchdog, reset_times_us(host)) == (watchdog, [])


def test_maintenance_needs_a_disarmed_board_and_its_session():
    host = at_full_thrust()
    assert host.send(host.frame(messages.MAINTAIN), 50) == [1, 1, 1]
    host.send(host.frame(messages.STOP))
    host.send(host.frame(messages.MAINTAIN, session=host.session ^ 1))
    host.send(host.frame(messages.HELLO))
    assert reset_times_us(host) == []
    host.send(host.frame(messages.MAINTAIN), 300)  # first it must be rid of its watchdog
    assert (len(reset_times_us(host)), host.rig._board.hung) == (1, False)
    host.look().send(host.frame(messages.MAINTAIN), 1000)
    assert (len(reset_times_us(host)), host.rig._board.hung) == (1, True)
    assert pins(host) == [0, 0, 0]


def test_restart_needs_the_session_and_cuts_no_pulse_short():
    host = host_of([{"slew_per_s": 100.0}, *MIXED[1:]]).arm()
    host.hold(FULL, 100)
    assert host.send(host.frame(messages.RESTART, session=host.session ^ 1), 50) == [1, 1, 1]
    host.send(host.frame(messages.RESTART))
    (neutral_us, width_ns), (silent_us, _), (reset_us, _) = host.pin(0)[-3:]
    assert (width_ns, reset_times_us(host)) == (1_500_000, [reset_us])
    assert neutral_us + 20_000 <= silent_us < reset_us


def test_escs_are_asked_in_turn_and_their_reports_passed_on(monkeypatch):
    opened, uart = [], Chip.UART
    monkeypatch.setattr(
        Chip,
        "UART",
        lambda chip, number, baud, tx, rx: (
            opened.append((baud, tx.number, rx.number)) or uart(chip, number, baud, tx, rx)
        ),
    )
    host = host_of([ESC, {}, ESC, ESC, ESC, ESC], telemetry_pin=17)
    host.rig._board.esc_reports = {pin: bytes([pin] * 10) for pin in (0, 2, 3, 5)}
    host.wait(200)
    asked = [(time_us, place) for time_us, place, _, frame in host.signals if frame == 0x11]
    assert asked[:6] == [(0, 2), (10_000, 3), (20_000, 4), (30_000, 5), (40_000, 0), (50_000, 2)]
    assert reports(host.look()) == [[pin] * 11 for pin in (2, 3, 5)]
    assert reports(host.look().look())[3:] == [[0] * 11]
    assert opened == [(115200, 102, 101)]


@pytest.mark.parametrize("answer", [b"", bytes(range(9)), bytes(range(11))])
def test_an_answer_of_the_wrong_length_is_dropped(answer):
    host = host_of([ESC], telemetry_pin=17)
    host.rig._board.esc_reports = {0: answer}
    host.wait(100)
    assert reports(host.look()) == []


def test_bytes_that_nobody_asked_for_are_not_credited_to_an_esc():
    host = host_of([ESC, ESC], telemetry_pin=17)
    chip = host.rig._board._chip
    chip.uart_bytes = bytes(range(10))  # as ESCs send at power-up
    host.wait(30)
    host.arm().wait(30)
    chip.uart_bytes = bytes(range(10))  # an answer to the mode command
    host.wait(100)
    assert reports(host.look()) == []
    asked_us = [time_us for time_us, _, _, frame in host.signals if frame == 0x11]
    assert 80_000 <= min(time_us for time_us in asked_us if time_us > 31_000) <= 83_000
