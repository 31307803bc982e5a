"""What the pins do, with the firmware on the virtual chip."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from board_kit import RawHost, wiring_of
from limphome_fw.outputs import Output, dshot_frame
from limphome_hil.rig import open_rig
from limphome_hil.rig.virtual.chip import Chip
from limphome_wire import messages

VALVE = {"output": "valve", "valve_period_ms": 100, "min_pulse_ms": 10}


def host_of(*thrusters, **board):
    return RawHost(open_rig(wiring_of(*thrusters, **board), in_process=True))


def openings_us(host):
    """(start, length) of each time that the first pin was high."""
    changes = [next(run) for _, run in itertools.groupby(host.pin(0), key=lambda at: at[1])]
    return [(a[0], b[0] - a[0]) for a, b in itertools.pairwise(changes) if a[1]]


def record_frames(monkeypatch):
    frames = []
    make = Chip.StateMachine

    def state_machine(chip, number, program, freq, sideset_base):
        sender = make(chip, number, program, freq, sideset_base)
        put = sender.put
        sender.put = lambda word, shift: (
            frames.append((chip.bench.now_us, word << shift >> 16)),
            put(word, shift),
        )
        return sender

    monkeypatch.setattr(Chip, "StateMachine", state_machine)
    return frames


@pytest.mark.parametrize(
    ("keys", "value", "pulse_us"),
    [
        ({}, 2000, 1900),
        ({}, 2001, 1900),
        ({}, 2047, 1900),
        ({}, -2000, 1100),
        ({}, -2001, 1100),
        ({}, 1, 1500.2),
        ({"inverted": True}, 1000, 1300),
        ({"inverted": True}, -2000, 1900),
        ({"neutral_us": 1520}, 1000, 1710),
        ({"neutral_us": 1520}, 1, 1520.19),
        ({"neutral_us": 1520}, -1000, 1310),
        ({"min_us": 1300, "max_us": 1600}, -2048, 1300),
        ({"one_way": True}, -2000, 1500),
        ({"one_way": True, "inverted": True}, 2000, 1100),
        ({"one_way": True, "neutral_us": 1000, "max_us": 2000}, 500, 1250),
    ],
)
def test_servo_pulses(keys, value, pulse_us):
    host = host_of({}, keys).arm()
    host.hold([0, value], 50)
    assert host.pin(1)[-1][1] == round(pulse_us * 1000)
    assert host.applied == [0, max(0 if keys.get("one_way") else -2000, min(2000, value))]


@pytest.mark.parametrize(
    ("value", "telemetry", "frame"),
    [
        (0, 0, 0x0000),
        (10, 1, 0x0154),
        (48, 0, 0x0606),
        (1046, 0, 0x82C6),
        (1047, 0, 0x82E4),
        (1048, 0, 0x830B),
        (2047, 0, 0xFFEE),
    ],
)
def test_dshot_frames_match_the_reference_vectors(value, telemetry, frame):
    assert dshot_frame(value, telemetry) == frame


@pytest.mark.parametrize(
    ("keys", "throttles"),
    [
        ({}, {0: 0, 1: 1048, 2: 1048, 3: 1049, 2000: 2047, -1: 48, -2000: 1047, -2048: 1047}),
        ({"inverted": True}, {2000: 1047, -1: 1048}),
        ({"one_way": True}, {0: 0, 1: 48, 2000: 2047, 2047: 2047, -1: 0, -40: 0}),
        ({"one_way": True, "dshot_3d": True}, {1: 1048, -500: 0}),
    ],
)
def test_dshot_throttle(keys, throttles):
    host = host_of({"output": "dshot300", **keys}).arm()
    for value, throttle in throttles.items():
        host.hold([value], 50)
        assert host.pin(0)[-1][1] == dshot_frame(throttle, 0)


@pytest.mark.parametrize(("one_way", "command"), [(False, 0x0154), (True, 0x0132)])
def test_dshot_repeats_for_ever_and_sets_the_mode_on_each_arming(monkeypatch, one_way, command):
    frames = record_frames(monkeypatch)
    host = host_of({"output": "dshot600", "one_way": one_way})
    host.wait(10)
    assert frames == [(time_us, 0) for time_us in range(0, 10_000, 2000)]
    for _ in range(2):
        frames.clear()
        host.arm().hold([2000], 50)
        host.send(host.frame(messages.STOP), 0)
        sent = [(frame, len(list(run))) for frame, run in itertools.groupby(f for _, f in frames)]
        assert [frame for frame, _ in sent if frame] == [command, 0xFFEE]
        assert (command, 10) in sent
        assert frames[-1] == (host.now_us, 0)


def test_each_dshot_output_has_a_running_state_machine_at_eight_cycles_a_bit(monkeypatch):
    made, make = [], Chip.StateMachine

    def state_machine(chip, number, program, freq, sideset_base):
        sender = make(chip, number, program, freq, sideset_base)
        sender.active = lambda on: made.append((number, freq, sideset_base.number, on, program))
        return sender

    monkeypatch.setattr(Chip, "StateMachine", state_machine)
    monkeypatch.setattr(Chip, "asm_pio", lambda chip, **options: lambda program: object())
    host_of({}, {"output": "dshot150"}, {"output": "dshot600"}).wait(1)
    assert [entry[:4] for entry in made] == [(0, 1_200_000, 1, 1), (1, 4_800_000, 2, 1)]
    assert made[0][4] is made[1][4] is not None  # a PIO block holds only two copies


@pytest.mark.parametrize(
    ("value", "expected_ms"),
    [
        (600, [(0, 30), (100, 30), (200, 30), (300, 30)]),
        (200, [(0, 10), (100, 10), (200, 10), (300, 10)]),
        (100, [(100, 10), (300, 10)]),
        (2000, [(0, 400)]),
        (0, []),
        (-600, []),
    ],
)
def test_a_valve_opens_for_its_duty_in_pulses_no_shorter_than_the_minimum(value, expected_ms):
    host = host_of(VALVE).arm()
    start_us = host.now_us
    host.hold([value], 400)
    host.hold([0], 200)
    assert openings_us(host) == [(start_us + at * 1000, ms * 1000) for at, ms in expected_ms]


@pytest.mark.parametrize(("after_ms", "open_ms"), [(3, 10), (9.999, 10), (25, 25)])
def test_zero_closes_a_valve_once_its_minimum_pulse_is_served(after_ms, open_ms):
    host = host_of(VALVE).arm()
    for _ in range(2):
        host.send(host.setpoint([1500]), after_ms)
        host.send(host.setpoint([0]), 150)
    assert [length_us for _, length_us in openings_us(host)] == [open_ms * 1000] * 2


def test_a_stop_cuts_a_valve_short_and_forgets_what_it_owed():
    host = host_of(VALVE).arm()
    host.send(host.setpoint([1500]), 3)
    host.send(host.frame(messages.STOP))
    host.arm().hold([400], 50)
    assert openings_us(host) == [(2000, 3000), (8000, 20_000)]


def test_zero_forgets_a_demand_too_small_to_have_been_met():
    host = host_of(VALVE).arm()
    for value in (100, 0, 100, 0, 200):
        host.hold([value], 100)
    assert openings_us(host) == [(402_000, 10_000)]


def test_a_valve_that_overran_makes_up_for_it():
    host = host_of(VALVE).arm()
    host.send(host.setpoint([600]), 25)
    host.rig._board._chip.sleep_ms(12)  # a garbage collection
    host.hold([600], 150)
    assert [length_us for _, length_us in openings_us(host)] == [37_000, 23_000]


def test_a_valve_at_full_duty_does_not_flicker_or_run_up_a_debt():
    host = host_of(VALVE).arm()
    host.send(host.setpoint([2000]), 50)
    host.rig._board._firmware._outputs._all[0]._owed_us -= 1500  # as if serviced late
    host.hold([2000], 150)
    host.hold([600], 100)
    assert openings_us(host) == [(2000, 230_000)]


def test_a_valve_stays_open_across_a_period_that_asks_for_little():
    host = host_of(VALVE).arm()
    host.hold([2000], 100)
    host.hold([40], 100)
    assert openings_us(host) == [(2000, 102_000)]


def test_slew_is_limited_both_ways_but_not_in_a_stop():
    host = host_of({"slew_per_s": 2.0, "rate_hz": 400}).arm()
    host.hold([0], 200)  # time at rest buys no jump
    host.hold([2000], 250)
    assert host.look().applied == [1000]
    widths_ns = [width for _, width in host.pin(0)]
    assert {b - a for a, b in itertools.pairwise(widths_ns)} == {4000}  # 800 µs/s, each 5 ms
    host.hold([-2000], 100)
    assert host.look().applied == [600]
    host.hold([500], 100)
    assert host.look().applied == [500]
    host.send(host.frame(messages.STOP), 0)
    assert (host.applied, host.pin(0)[-1][1]) == ([0], 1_500_000)
    host.arm().wait(100)
    assert host.look().applied == [0]


def test_a_slow_slew_loses_nothing_to_rounding():
    host = host_of({"slew_per_s": 0.13}).arm()
    host.hold([2000], 5000)
    assert host.look().applied == [1300]


def test_a_slewed_output_keeps_its_own_timing(monkeypatch):
    frames = record_frames(monkeypatch)
    host = host_of({"output": "dshot300", "slew_per_s": 1.0})
    host.wait(10)
    assert (len(frames), host.look().applied) == (5, [0])


def test_an_output_must_say_how_it_is_set():
    with pytest.raises(NotImplementedError):
        Output().stop()


@settings(max_examples=40)
@given(st.lists(st.integers(-2048, 2047), min_size=1, max_size=12))
def test_no_run_of_demands_breaks_an_outputs_limits(values):
    host = host_of(
        VALVE,
        {"min_us": 1200, "max_us": 1750},
        {"output": "dshot300"},
        {"output": "dshot300", "one_way": True, "slew_per_s": 5.0},
    ).arm()
    host.hold([0] * 4, 50)
    host.signals.clear()
    for value in [*values, 0]:
        host.hold([value] * 4, 50)
    assert all(length_us >= 10_000 for _, length_us in openings_us(host))
    assert all(1_200_000 <= width <= 1_750_000 for _, width in host.pin(1))
    assert not any(0 < frame >> 5 < 48 for _, frame in host.pin(2) + host.pin(3))


def test_timed_outputs_keep_their_own_pace_however_often_the_loop_runs(monkeypatch):
    frames = record_frames(monkeypatch)
    host = host_of({"output": "dshot300"})
    for _ in range(14):
        host.wait(0.7)
    assert [time_us for time_us, _ in frames] == list(range(0, 10_000, 2000))


def test_a_valve_keeps_its_period_between_setpoints():
    host = host_of({"output": "valve", "valve_period_ms": 20}).arm()
    host.send(host.setpoint([1000]), 60)
    assert openings_us(host) == [(2000, 10_000), (22_000, 10_000), (42_000, 10_000)]
