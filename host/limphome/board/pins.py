"""Which pins each board can use for what. A map that cannot work is refused before flashing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from limphome.errors import InputError
from limphome.model.wiring import BoardModel, Output, PinName, Wiring


class UartPins(NamedTuple):
    uart: int
    rx: int
    tx: int  # unused, but a UART always claims one


class PinMap(NamedTuple):
    outputs: tuple[PinName, ...]
    kill_switch: PinName | None
    telemetry: UartPins | None
    timer: int = -1  # of the firmware's backstop


@dataclass(frozen=True)
class _Chip:
    usable: tuple[PinName, ...]  # channel n defaults to the nth
    pwm: Mapping[PinName, tuple[object, object]]  # pin: (the counter that sets its rate, output)
    counter: str
    refusals: Mapping[PinName, str] = field(default_factory=dict)
    dshot_outputs: int = 0
    uart_of_rx: Mapping[PinName, int] = field(default_factory=dict)
    pwm_rates: int = 16
    timer: int = -1
    oldest_micropython: tuple[int, int] = (1, 23)


_PICO_PINS = (*range(23), 26, 27, 28)
_PICO = _Chip(
    usable=_PICO_PINS,
    pwm={pin: (pin // 2 % 8, pin % 2) for pin in _PICO_PINS},
    counter="PWM slice",
    refusals=dict.fromkeys((23, 24, 25, 29), "is used on the board itself"),
    dshot_outputs=8,
    uart_of_rx={1: 0, 13: 0, 17: 0, 5: 1, 9: 1, 21: 1},
)
_PICO2 = replace(_PICO, dshot_outputs=12)

# 16 and 17 come last because WROVER modules use them for their RAM.
_ESP32_PINS = (4, 13, 18, 19, 21, 22, 23, 25, 26, 27, 32, 33, 16, 17)
_ESP32 = _Chip(
    usable=_ESP32_PINS,
    pwm={pin: (pin, 0) for pin in _ESP32_PINS},
    counter="PWM timer",
    refusals={
        **dict.fromkeys((0, 2, 5, 12, 15), "is a strapping pin, read and pulled at boot"),
        **dict.fromkeys((1, 3), "carries the serial link"),
        **dict.fromkeys(range(6, 12), "is wired to the flash chip"),
        14: "is pulled high at boot",
        **dict.fromkeys(range(34, 40), "is input-only, and has no pull resistor"),
    },
    pwm_rates=4,  # each half of its PWM block has four timers, and either half may be chosen
    timer=0,
)

# The timer and channel that machine.PWM picks on a PYBv1.x: a pin's second choice, if it has two.
_PYBOARD_PWM: dict[PinName, tuple[object, object]] = {
    "X1": (5, 1), "X2": (5, 2), "X3": (5, 3), "X4": (5, 4), "Y1": (8, 1), "Y2": (8, 2),
    "Y7": (12, 1), "Y8": (12, 2), "Y11": (3, 3), "Y12": (3, 4), "X7": (13, 1), "X8": (14, 1),
    "Y3": (10, 1), "Y4": (11, 1), "X6": (2, 1),
}  # fmt: skip
_PYBOARD = _Chip(
    usable=(*_PYBOARD_PWM, "X5", "X11", "X12", "X19", "X20", "X21", "X22", "Y5", "Y6"),
    pwm=_PYBOARD_PWM,
    counter="timer",
    refusals={
        **dict.fromkeys(("X9", "X10", "Y9", "Y10"), "is an I2C pin, which the board pulls high"),
        "X17": "is the USR button",
        "X18": "can supply only 3 mA",
    },
    oldest_micropython=(1, 28),  # the first with machine.PWM
)

_CHIPS: dict[BoardModel, _Chip] = {
    "pico": _PICO,
    "pico2": _PICO2,
    "esp32": _ESP32,
    "pyboard": _PYBOARD,
}


def oldest_micropython(model: BoardModel) -> tuple[int, int]:
    return _CHIPS[model].oldest_micropython


def virtual_pins(wiring: Wiring) -> PinMap:
    """The virtual board can do anything on any pin. A thruster's pin is its place in the file."""
    return PinMap(
        tuple(range(len(wiring.outputs))),
        None if wiring.kill_switch_pin is None else 100,
        UartPins(0, 101, 102) if wiring.has_telemetry else None,
    )


def map_pins(wiring: Wiring, model: BoardModel) -> PinMap:
    """Give every output a pin. Raises InputError, naming the key, if the board cannot do it."""
    chip = _CHIPS[model]
    users: dict[PinName, str] = {}

    def claim(pin: PinName, key: str, user: str) -> None:
        if pin not in chip.usable:
            problem = chip.refusals.get(pin, "does not exist")
        elif pin in users:
            problem = f"is already used by {users[pin]}"
        else:
            users[pin] = user
            return
        free = ", ".join(str(other) for other in chip.usable if other not in users)
        raise InputError(f"{key}: on the {model}, pin {pin} {problem}. Use one of: {free}.")

    pins: list[PinName] = []
    for place, output in enumerate(wiring.outputs):
        key = f"thruster[{place + 1}]"
        if output.pin is None and output.channel >= len(chip.usable):
            raise InputError(
                f"{key}.channel: the {model} has {len(chip.usable)} safe output pins, for channels "
                f"0 to {len(chip.usable) - 1}. Use a lower channel, or a Pico."
            )
        pins.append(chip.usable[output.channel] if output.pin is None else output.pin)
        claim(pins[-1], f"{key}.pin", repr(output.name))
        _check_generator(model, key, list(zip(wiring.outputs, pins, strict=False)))
    if wiring.kill_switch_pin is not None:
        claim(wiring.kill_switch_pin, "board.kill_switch_pin", "the kill switch")
        if model == "pico2" and not wiring.kill_switch_high:
            raise InputError(
                "board.kill_switch_level: an RP2350 input can stick high against its pull-down, "
                'so a broken wire might not kill. Use "high", with a switch to ground.'
            )
    telemetry = None
    if (rx := wiring.telemetry_pin) is not None:
        if not isinstance(rx, int) or rx not in chip.uart_of_rx:
            raise InputError(
                f"board.telemetry_pin: on the {model}, pin {rx} cannot receive serial data. "
                f"Use one of: {', '.join(map(str, sorted(chip.uart_of_rx)))}."
            )
        if taken := [pin for pin in (rx, rx - 1) if pin in users]:
            raise InputError(
                f"board.telemetry_pin: its UART takes pins {rx} and {rx - 1}, but {taken[0]} is "
                f"used by {users[taken[0]]}. Move either; 17 and 21 are clear of every channel."
            )
        telemetry = UartPins(chip.uart_of_rx[rx], rx, rx - 1)
    return PinMap(tuple(pins), wiring.kill_switch_pin, telemetry, chip.timer)


def _check_generator(model: BoardModel, key: str, placed: list[tuple[Output, PinName]]) -> None:
    """Whether the hardware behind the last pin can serve it, beside those placed before."""
    chip = _CHIPS[model]
    output, pin = placed[-1]
    if output.is_dshot and sum(other.is_dshot for other, _ in placed) > chip.dshot_outputs:
        limit = f"at most {chip.dshot_outputs} DShot outputs" if chip.dshot_outputs else "no DShot"
        raise InputError(f'{key}.output: the {model} has {limit}. Use "pwm" for this thruster.')
    if output.kind != "pwm":
        return
    if pin not in chip.pwm:
        raise InputError(
            f"{key}.pin: on the {model}, pin {pin} has no PWM. "
            f"Use one of: {', '.join(map(str, chip.pwm))}."
        )
    servos = [(other, at) for other, at in placed[:-1] if other.kind == "pwm"]
    for other, at in servos:
        if chip.pwm[at] == chip.pwm[pin]:
            raise InputError(
                f"{key}.pin: on the {model}, pins {at} and {pin} are one PWM output, so "
                f"{other.name!r} and {output.name!r} would move together. Move one of them."
            )
        if chip.pwm[at][0] == chip.pwm[pin][0] and other.rate_hz != output.rate_hz:
            raise InputError(
                f"{key}.rate_hz: on the {model}, pins {at} and {pin} share a {chip.counter}, "
                f"and so a rate. Make it {other.rate_hz}, as for {other.name!r}, or move a pin."
            )
    if len({output.rate_hz, *(other.rate_hz for other, _ in servos)}) > chip.pwm_rates:
        raise InputError(
            f"{key}.rate_hz: the {model} can run {chip.pwm_rates} PWM rates at once. "
            "Use the rate of another thruster."
        )
