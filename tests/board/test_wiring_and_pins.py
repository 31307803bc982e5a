import math
import pickle

import pytest

from board_kit import wiring_of
from limphome.board.config import config_digest
from limphome.board.pins import map_pins
from limphome.errors import InputError

ESC = {"output": "dshot300"}
VALVE = {"output": "valve"}


@pytest.mark.parametrize(
    ("thrusters", "board", "said"),
    [
        ([{}, {"channel": 0}], {}, r"thruster\[2\].channel: 't1' and 't0' are both on channel 0"),
        ([{"pin": 4}, {"pin": "gp4"}], {}, r"thruster\[2\].pin: .* both on pin 4"),
        ([{"channel": 16}], {}, "less than 16"),
        ([{"channel": True}], {}, "channel: is True"),
        ([{"pin": -1}], {}, "GPIO number"),
        ([{"rate_hz": 401}], {}, "400"),
        ([{"rate_hz": 400, "max_us": 2450}], {}, r"rate_hz: .*392 or less"),
        ([{"neutral_us": 1000}], {}, r"min_us: .*one-way ESC"),
        ([{"max_us": 1510}], {}, r"max_us: .*1550 or more"),
        ([{"neutral_us": 1000, "one_way": True, "inverted": True}], {}, "min_us"),
        ([VALVE | {"inverted": True}], {}, "would open this valve"),
        ([VALVE | {"one_way": False}], {}, "max_reverse_n: a valve pushes one way"),
        ([VALVE | {"min_pulse_ms": 60}], {}, "longer than valve_period_ms"),
        ([ESC | {"dshot_3d": False}], {}, "turns one way only"),
        ([ESC | {"max_us": 1700}], {}, "max_us: does nothing for output 'dshot300'"),
        ([{}], {"telemetry_pin": 17}, "board.telemetry_pin: .*DShot"),
    ],
)
def test_wiring_that_no_board_could_drive_is_refused_on_loading(thrusters, board, said):
    with pytest.raises(InputError, match=said):
        wiring_of(*thrusters, **board)


def test_logged_pulses_become_commands():
    wiring = wiring_of({}, {"inverted": True}, {"one_way": True}, {"neutral_us": 1520.0})
    assert wiring.commands_from_pulses_us([1700, 1700, 1100, 1310]) == [0.5, -0.5, 0, -0.5]
    assert wiring.commands_from_pulses_us([0, 65535, 2100, math.nan]) == [0, 0, 1, 0]
    assert pickle.loads(pickle.dumps(wiring)) == wiring


def test_the_digest_ignores_what_the_board_does_not_act_on():
    assert config_digest(wiring_of(ESC)) == config_digest(
        wiring_of({"OUTPUT": "DShot300", "motor_poles": 4, "channel": 0}, model="Pico2")
    )


def test_seventeen_thrusters_load_but_fit_no_board():
    with pytest.raises(InputError, match="at most 16"):
        config_digest(wiring_of(*[{}] * 17))


@pytest.mark.parametrize(
    ("model", "thrusters", "pins"),
    [
        ("pico", [{}] * 16, tuple(range(16))),
        ("pico", [{}, VALVE, {"rate_hz": 400}, ESC, VALVE | {"pin": 16}], (0, 1, 2, 3, 16)),
        ("pico2", [ESC] * 12, tuple(range(12))),
        ("esp32", [{}, VALVE, {"channel": 13}], (4, 13, 17)),
        ("pyboard", [{}, {"pin": "y1", "rate_hz": 400}, VALVE | {"pin": "X5"}], ("X1", "Y1", "X5")),
    ],
)
def test_pin_maps_that_work(model, thrusters, pins):
    assert map_pins(wiring_of(*thrusters), model).outputs == pins


def test_inputs_get_their_pins_and_uart():
    pins = map_pins(wiring_of(ESC, kill_switch_pin="GP22", telemetry_pin=21), "pico")
    assert (pins.kill_switch, pins.telemetry) == (22, (1, 21, 20))


@pytest.mark.parametrize(
    ("model", "thrusters", "board", "said"),
    [
        ("pico", [{}, {"rate_hz": 400}], {}, r"thruster\[2\].rate_hz: .*share a PWM slice"),
        ("pico", [{}, {"pin": 17, "rate_hz": 400}], {}, "share a PWM slice"),
        ("pico", [{}, {"pin": 16}], {}, "pins 0 and 16 are one PWM output"),
        ("pico", [{}, {"pin": 0}], {}, "already used by 't0'"),
        ("pico", [{"pin": 25}], {}, "used on the board itself"),
        ("pico", [{"pin": "X1"}], {}, "does not exist"),
        ("pico", [ESC] * 9, {}, r"thruster\[9\].output: .*at most 8 DShot"),
        ("pico", [{}], {"kill_switch_pin": 0}, "board.kill_switch_pin: .*already used"),
        ("pico", [ESC], {"telemetry_pin": 18}, "cannot receive"),
        ("pico", [ESC], {"telemetry_pin": 1}, "takes pins 1 and 0"),
        ("pico2", [{}], {"kill_switch_pin": 22, "kill_switch_level": "low"}, "can stick high"),
        ("esp32", [{"pin": 12}], {}, "strapping pin"),
        ("esp32", [{"pin": 34}], {}, "input-only"),
        ("esp32", [{"pin": 1}], {}, "serial link"),
        ("esp32", [{}] * 15, {}, r"thruster\[15\].channel: .*14 safe output pins"),
        ("esp32", [ESC], {}, "no DShot"),
        ("esp32", [{"rate_hz": 50 + n} for n in range(5)], {}, "4 PWM rates"),
        ("pyboard", [{}, {"rate_hz": 400}], {}, "share a timer"),
        ("pyboard", [{"pin": "X5"}], {}, "has no PWM"),
        ("pyboard", [{"pin": "X9"}], {}, "pulls high"),
    ],
)
def test_pin_maps_that_cannot_work_are_refused(model, thrusters, board, said):
    with pytest.raises(InputError, match=said):
        map_pins(wiring_of(*thrusters, **board), model)
