"""How thrusters hang on the board: the vehicle file's output keys, checked and resolved.

A command is a number from -1 to +1. Zero is neutral, and positive pushes along the thruster's
direction whichever way its motor is wired.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from limphome.errors import InputError
from limphome.files import AnyCase, FileTable, blaming

MAX_CHANNELS = 16
MIN_TRAVEL_US = 50
MIN_GAP_US = 100  # an ESC needs to see the line fall between two pulses

OutputKind = Literal["pwm", "dshot150", "dshot300", "dshot600", "valve"]
BoardModel = Literal["pico", "pico2", "esp32", "pyboard"]
PinName = int | str


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _pin(value: object) -> PinName:
    """4, "4", "GP4" and "GPIO4" are one pin; a pyboard's pins have names such as "X1"."""
    if isinstance(value, str) and value.strip().isascii() and value.strip().isalnum():
        name = value.strip().upper()
        number = name.removeprefix("GPIO").removeprefix("GP")
        return int(number) if number.isdigit() else name
    if type(value) is int and value >= 0:
        return value
    raise ValueError(f'is {value!r:.40}. Give a GPIO number such as 4, or a name such as "X1".')


_Whole = Annotated[int, Field(strict=True), BeforeValidator(_whole)]
_PulseUs = Annotated[_Whole, Field(ge=500, le=2500)]
_Pin = Annotated[PinName, BeforeValidator(_pin)]


class OutputKeys(FileTable):
    """The keys of a `[[thruster]]` table that describe its output."""

    channel: Annotated[_Whole, Field(ge=0, lt=MAX_CHANNELS)] | None = None
    output: Annotated[OutputKind, AnyCase] | None = None
    pin: _Pin | None = None
    inverted: Annotated[bool, Field(strict=True)] = False
    slew_per_s: Annotated[float, Field(strict=True, ge=0.1, le=100)] | None = None
    rate_hz: Annotated[_Whole, Field(ge=50, le=400)] = 50
    neutral_us: _PulseUs = 1500
    min_us: _PulseUs | None = None
    max_us: _PulseUs | None = None
    dshot_3d: Annotated[bool, Field(strict=True)] | None = None
    motor_poles: Annotated[_Whole, Field(ge=2, le=100, multiple_of=2)] = 14
    valve_period_ms: Annotated[_Whole, Field(ge=10, le=1000)] = 50
    min_pulse_ms: Annotated[_Whole, Field(ge=1, le=200)] = 5


class BoardKeys(FileTable):
    """The vehicle file's optional `[board]` table."""

    model: Annotated[BoardModel, AnyCase] | None = None  # default: whatever `flash` finds
    kill_switch_pin: _Pin | None = None
    kill_switch_level: Annotated[Literal["high", "low"], AnyCase] = "high"
    telemetry_pin: _Pin | None = None


@dataclass(frozen=True)
class ThrusterOutput:
    """What the wiring needs to know of one thruster."""

    name: str
    keys: OutputKeys
    reversible: bool
    on_off: bool


@dataclass(frozen=True)
class Output:
    """One thruster's output, with every default filled in but the pin, which is the board's."""

    name: str
    channel: int
    kind: OutputKind
    pin: PinName | None
    reversible: bool
    inverted: bool
    slew_per_s: float | None
    rate_hz: int
    neutral_us: int
    min_us: int
    max_us: int
    dshot_3d: bool
    motor_poles: int
    valve_period_ms: int
    min_pulse_ms: int

    @property
    def is_dshot(self) -> bool:
        return self.kind.startswith("dshot")

    @property
    def forward_us(self) -> int:
        """The pulse for a command of +1."""
        return self.min_us if self.inverted else self.max_us

    @property
    def reverse_us(self) -> int:
        """The pulse for a command of -1; neutral for a one-way thruster."""
        if not self.reversible:
            return self.neutral_us
        return self.max_us if self.inverted else self.min_us

    def command_from_pulse_us(self, pulse_us: float) -> float:
        """What an ESC makes of a pulse. No pulse (0, 65535 or NaN, as logs have it) is a stop."""
        if not 400 <= pulse_us <= 2600:
            return 0.0
        offset_us = pulse_us - self.neutral_us
        is_forward = (offset_us > 0) != self.inverted
        travel_us = (self.forward_us if is_forward else self.reverse_us) - self.neutral_us
        if offset_us * travel_us <= 0:
            return 0.0
        share = offset_us / travel_us
        share = share if share < 1.0 else 1.0
        return share if is_forward else -share


@dataclass(frozen=True)
class Wiring:
    """Every output, in the vehicle file's order of thrusters, and the board's inputs."""

    outputs: tuple[Output, ...]
    model: BoardModel | None = None
    kill_switch_pin: PinName | None = None
    kill_switch_high: bool = True
    telemetry_pin: PinName | None = None

    @property
    def has_telemetry(self) -> bool:
        return self.telemetry_pin is not None

    def commands_from_pulses_us(self, pulses_us: Sequence[float]) -> list[float]:
        """Commands from servo pulses, one for each thruster, in the thrusters' order."""
        return [
            output.command_from_pulse_us(float(pulse_us))
            for output, pulse_us in zip(self.outputs, pulses_us, strict=True)
        ]


def resolve_wiring(board: BoardKeys, thrusters: Sequence[ThrusterOutput]) -> Wiring:
    """Fill in defaults and refuse what no board could do. Pin maps are checked at flash time.

    A vehicle with more thrusters than a board has channels still loads, for planning.
    """
    outputs: list[Output] = []
    for place, thruster in enumerate(thrusters):
        try:
            output = _resolve_output(place, thruster)
            _check_unshared(output, outputs)
        except InputError as error:
            raise InputError(f"thruster[{place + 1}].{error}") from None
        outputs.append(output)
    if board.telemetry_pin is not None and not any(output.is_dshot for output in outputs):
        with blaming("board.telemetry_pin"):
            raise InputError(
                "ESC telemetry is requested over DShot, which no thruster uses. "
                'Set output = "dshot300" on those that report, or remove this key.'
            )
    return Wiring(
        tuple(outputs),
        board.model,
        board.kill_switch_pin,
        board.kill_switch_level == "high",
        board.telemetry_pin,
    )


_KEYS_OF_KIND = {
    "pwm": ("rate_hz", "min_us", "max_us"),
    "dshot": ("dshot_3d",),
    "valve": ("valve_period_ms", "min_pulse_ms"),
}


def _resolve_output(place: int, thruster: ThrusterOutput) -> Output:
    keys = thruster.keys
    kind = keys.output or ("valve" if thruster.on_off else "pwm")
    for family, names in _KEYS_OF_KIND.items():
        for name in names:
            changed = getattr(keys, name) != OutputKeys.model_fields[name].default
            if changed and not kind.startswith(family):
                raise InputError(
                    f"{name}: does nothing for output {kind!r}. Remove it, or change `output`."
                )
    output = Output(
        name=thruster.name,
        channel=place if keys.channel is None else keys.channel,
        kind=kind,
        pin=keys.pin,
        reversible=thruster.reversible,
        inverted=keys.inverted,
        slew_per_s=keys.slew_per_s,
        rate_hz=keys.rate_hz,
        neutral_us=keys.neutral_us,
        min_us=keys.min_us or min(1100, keys.neutral_us),
        max_us=keys.max_us or max(1900, keys.neutral_us),
        dshot_3d=kind.startswith("dshot")
        and (thruster.reversible or keys.inverted if keys.dshot_3d is None else keys.dshot_3d),
        motor_poles=keys.motor_poles,
        valve_period_ms=keys.valve_period_ms,
        min_pulse_ms=keys.min_pulse_ms,
    )
    if kind == "pwm":
        _check_pwm(output)
    elif kind == "valve":
        _check_valve(output)
    elif not output.dshot_3d and (output.reversible or output.inverted):
        raise InputError(
            "dshot_3d: without 3D mode an ESC turns one way only. "
            "Remove this key, or set max_reverse_n = 0 and inverted = false."
        )
    return output


def _check_pwm(output: Output) -> None:
    if output.reversible or not output.inverted:
        lowest_us = output.neutral_us + MIN_TRAVEL_US
        if output.max_us < lowest_us:
            raise InputError(
                f"max_us: {output.max_us} leaves no travel above neutral_us "
                f"({output.neutral_us}). Make it {lowest_us} or more, or lower neutral_us."
            )
    if output.reversible or output.inverted:
        highest_us = output.neutral_us - MIN_TRAVEL_US
        if output.min_us > highest_us:
            raise InputError(
                f"min_us: {output.min_us} leaves no travel below neutral_us "
                f"({output.neutral_us}). Make it {highest_us} or less; for a one-way ESC, "
                "set max_reverse_n = 0 and inverted = false."
            )
    longest_us = max(output.forward_us, output.reverse_us, output.neutral_us)
    if longest_us + MIN_GAP_US > 1e6 / output.rate_hz:
        raise InputError(
            f"rate_hz: a pulse of {longest_us} µs does not fit {output.rate_hz} Hz. "
            f"Make it {1_000_000 // (longest_us + MIN_GAP_US)} or less."
        )


def _check_valve(output: Output) -> None:
    if output.reversible:
        raise InputError(
            "max_reverse_n: a valve pushes one way. "
            "Make it 0, and give the opposite nozzle a [[thruster]] of its own."
        )
    if output.inverted:
        raise InputError(
            "inverted: pins rest low while a board boots or resets, which would open this "
            "valve. Remove the key, and use a driver that opens on a high level."
        )
    if output.min_pulse_ms > output.valve_period_ms:
        raise InputError(
            f"min_pulse_ms: {output.min_pulse_ms} is longer than valve_period_ms "
            f"({output.valve_period_ms}). Shorten it, or lengthen the period."
        )


def _check_unshared(output: Output, earlier: Sequence[Output]) -> None:
    for other in earlier:
        if other.channel == output.channel:
            raise InputError(
                f"channel: {output.name!r} and {other.name!r} are both on channel "
                f"{output.channel}. Give each thruster a channel of its own."
            )
        if output.pin is not None and other.pin == output.pin:
            raise InputError(
                f"pin: {output.name!r} and {other.name!r} are both on pin {output.pin}. "
                "Give each thruster a pin of its own."
            )
