"""Servo pulses, DShot and valves. Each is born neutral and keeps to its own limits.

Values are whole numbers from -FULL_SCALE to FULL_SCALE, positive along the thruster's direction.
"""

from limphome_fw.pio import DSHOT_CYCLES_PER_BIT, dshot_program
from limphome_wire.frames import WORD_BIAS, WORDS_AT
from limphome_wire.messages import FULL_SCALE, NEUTRAL_WORD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from limphome_fw.hardware import Hardware

IDLE_US = 100_000  # the longest that anything asks to be left alone
DSHOT_PERIOD_US = 2000
SLEW_PERIOD_US = 5000
_DSHOT_3D_OFF = 9
_DSHOT_3D_ON = 10
_DSHOT_COMMAND_REPEATS = 10  # an ESC wants six in a row


def dshot_frame(value: int, telemetry: int) -> int:
    packet = value << 1 | telemetry
    return packet << 4 | (packet ^ packet >> 4 ^ packet >> 8) & 15


class Output:
    value = 0  # what is on the pin
    timed = True  # whether it needs `service`

    def set(self, value: int) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        """Neutral at once, whatever slew or pulse is under way."""
        self.set(0)

    def silence(self) -> None:
        """Send nothing once the pulse under way has ended. Only servo pulses need telling."""

    def service(self, elapsed_us: int) -> int:
        """Do what is due, and return the time until more is."""
        return IDLE_US


class Servo(Output):
    timed = False

    def __init__(self, machine: "Any", spec: "dict[str, Any]") -> None:
        self._neutral_ns: int = spec["neutral_us"] * 1000
        self._forward_us: int = spec["forward_us"] - spec["neutral_us"]
        self._reverse_us: int = spec["neutral_us"] - spec["reverse_us"]
        pwm = machine.PWM(machine.Pin(spec["pin"]), freq=spec["rate_hz"], duty_ns=self._neutral_ns)
        self._set_pulse_ns = pwm.duty_ns

    def set(self, value: int) -> None:
        self.value = value
        travel_us = self._forward_us if value > 0 else self._reverse_us
        self._set_pulse_ns(self._neutral_ns + value * travel_us // 2)  # 1000 ns over FULL_SCALE

    def silence(self) -> None:
        self._set_pulse_ns(0)


class DShot(Output):
    def __init__(
        self, hardware: "Hardware", number: int, program: "Any", spec: "dict[str, Any]"
    ) -> None:
        self._3d: bool = spec["dshot_3d"]
        self._sign = -1 if spec["inverted"] else 1
        self._throttle = self._frame = self._commands_left = 0
        self.wants_telemetry = False
        sender = hardware.rp2.StateMachine(
            number,
            program,
            freq=spec["kbit_per_s"] * 1000 * DSHOT_CYCLES_PER_BIT,
            sideset_base=hardware.machine.Pin(spec["pin"]),
        )
        sender.active(1)
        self._put = sender.put

    def set(self, value: int) -> None:
        self.value = value
        value *= self._sign
        # 1 to 47 are commands, some of which rewrite the ESC's settings: never produce them.
        if value == 0:
            self._throttle = 0
        elif not self._3d:
            self._throttle = 47 + value
        else:  # each direction counts up from its slowest
            self._throttle = (1048 if value > 0 else 48) + (abs(value) - 1) // 2
        self._frame = dshot_frame(self._throttle, 0)

    def stop(self) -> None:
        self.set(0)
        self._put(self._frame, 16)

    def select_mode(self) -> None:
        """Tell the ESC how throttle is meant. In the wrong mode, "slowest" is half throttle."""
        self._commands_left = _DSHOT_COMMAND_REPEATS

    def service(self, elapsed_us: int) -> int:
        frame = self._frame
        if self._commands_left:
            self._commands_left -= 1
            frame = dshot_frame(_DSHOT_3D_ON if self._3d else _DSHOT_3D_OFF, 1)
        elif self.wants_telemetry:
            self.wants_telemetry = False
            frame = dshot_frame(self._throttle, 1)
        self._put(frame, 16)
        return DSHOT_PERIOD_US


class Valve(Output):
    """Opens once a period. Time too short to be a pulse, or overrun, is carried to the next."""

    def __init__(self, hardware: "Hardware", spec: "dict[str, Any]") -> None:
        machine = hardware.machine
        self._time = hardware.time
        self._counted_to_us = self._open_us = 0
        self._period_ms: int = spec["valve_period_ms"]
        self._min_pulse_us: int = spec["min_pulse_ms"] * 1000
        self._set_level = machine.Pin(spec["pin"], machine.Pin.OUT, value=0).value
        self.stop()

    def set(self, value: int) -> None:
        self.value = value

    def stop(self) -> None:
        self._set_level(0)
        self._open = False
        self.value = self._owed_us = self._period_left_us = 0

    def service(self, elapsed_us: int) -> int:
        was_open = self._open
        if was_open:  # by its own clock: the loop's reading may be older than the opening
            now_us = self._time.ticks_us()
            open_us = self._time.ticks_diff(now_us, self._counted_to_us)
            self._counted_to_us = now_us
            self._owed_us -= open_us
            self._open_us += open_us
        # A period that has run out rests at zero, so the next demand is met at once.
        self._period_left_us = max(0, self._period_left_us - elapsed_us)
        if not self.value:
            self._owed_us = self._min_pulse_us - self._open_us if was_open else 0
        elif not self._period_left_us:
            self._period_left_us = self._period_ms * 1000
            self._owed_us += self.value * self._period_ms // 2  # 1000 µs over FULL_SCALE
            self._open = was_open or self._owed_us >= self._min_pulse_us
        if self.value == FULL_SCALE:  # the loop's jitter must not make it flicker
            self._owed_us = max(self._owed_us, self._period_left_us)
        self._open = self._open and self._owed_us > 0
        if self._open != was_open:
            self._set_level(self._open)
            self._counted_to_us = self._time.ticks_us()
            self._open_us = 0
        due_us = self._period_left_us or IDLE_US
        return min(due_us, self._owed_us) if self._open else due_us


class Slewed(Output):
    """Moves another output towards its demand no faster than a limit."""

    def __init__(self, output: Output, per_s: int) -> None:
        self._output = output
        self._per_s = per_s
        self._demand = self._credit = 0
        self._moving = False

    def set(self, value: int) -> None:
        self._demand = value

    def stop(self) -> None:
        self._output.stop()
        self.value = self._demand = 0

    def silence(self) -> None:
        self._output.silence()

    def service(self, elapsed_us: int) -> int:
        if self._moving:  # time spent at rest earns nothing
            self._credit += elapsed_us * self._per_s
            reach = self._credit // 1_000_000
            self._credit %= 1_000_000
            self.value = max(self.value - reach, min(self.value + reach, self._demand))
            self._output.set(self.value)
        self._moving = self.value != self._demand
        return min(self._output.service(elapsed_us), SLEW_PERIOD_US if self._moving else IDLE_US)


class Outputs:
    """All of a board's outputs, in the order of a setpoint's words."""

    def __init__(self, hardware: "Hardware", specs: "list[dict[str, Any]]") -> None:
        self.dshots: dict[int, DShot] = {}
        self._all: list[Output] = []
        self._limits: list[tuple[Callable[[int], None], int, int]] = []
        program = None
        for place, spec in enumerate(specs):
            output: Output
            if spec["kind"] == "pwm":
                output = Servo(hardware.machine, spec)
            elif spec["kind"] == "valve":
                output = Valve(hardware, spec)
            else:
                program = program or dshot_program(hardware.rp2)
                output = self.dshots[place] = DShot(hardware, len(self.dshots), program, spec)
            if spec["slew_per_s"]:
                output = Slewed(output, spec["slew_per_s"])
            self._all.append(output)
            lowest = -FULL_SCALE if spec["reversible"] else 0
            self._limits.append((output.set, WORDS_AT + 2 * place, lowest))
        self._timed = [output for output in self._all if output.timed]
        self._due_us = self._waited_us = 0

    def apply(self, setpoint: bytes) -> None:
        """Straight from the frame's digits: this loop is much of a command's latency."""
        bias = WORD_BIAS + NEUTRAL_WORD
        highest = FULL_SCALE
        for set_value, at, lowest in self._limits:
            value = (setpoint[at] << 6) + setpoint[at + 1] - bias
            set_value(lowest if value < lowest else highest if value > highest else value)
        self._due_us = 0

    def stop(self) -> None:
        for output in self._all:
            output.stop()

    def silence(self) -> None:
        for output in self._all:
            output.silence()

    def service(self, elapsed_us: int) -> int:
        self._waited_us += elapsed_us
        if self._waited_us >= self._due_us:
            due_us = IDLE_US
            for output in self._timed:
                due_us = min(due_us, output.service(self._waited_us))
            self._due_us = due_us
            self._waited_us = 0
        return self._due_us - self._waited_us

    def report(self, status_words: "list[int]") -> None:
        """Put what is on each pin after the first word."""
        neutral = NEUTRAL_WORD
        place = 0
        for output in self._all:
            place += 1  # noqa: SIM113 (enumerate would allocate)
            status_words[place] = neutral + output.value
