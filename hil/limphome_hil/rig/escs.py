"""What ESCs and valves make of the signals on their pins. They know nothing else of the board."""

from collections import deque
from collections.abc import Iterable, Sequence

from limphome.board.telemetry import REPORT, crc8
from limphome.model.wiring import Output, Wiring
from limphome_hil.rig.virtual.chip import DSHOT_FRAME, LEVEL, PULSE_NS, SILENT

Signal = Sequence[int]  # time_us, the thruster's place, kind, value
Change = tuple[float, int, float]  # seconds into a step, the thruster's place, its new command
EscReading = Sequence[float]  # rpm, current_a, voltage_v

SIGNAL_LOSS_US = 320_000  # BLHeli_S keeps the last throttle this long, then wants neutral again
ARMING_BAND_US = 25
_GIVE_UP = -1


class _Driver:
    def __init__(self, output: Output, place: int, changes: list[Change]) -> None:
        self.output, self._place, self._changes = output, place, changes
        self.command = 0.0
        self.coming: deque[tuple[int, int, int]] = deque()
        self._ready = False

    def hear(self, time_us: int, kind: int, value: int) -> None:
        coming = self.coming
        while coming and coming[-1][0] > time_us:  # a pulse that never came, or a loss that ended
            coming.pop()
        if kind == SILENT and self.output.kind != "valve":
            coming.append((time_us + SIGNAL_LOSS_US, _GIVE_UP, 0))
        else:
            coming.append((time_us, kind, value))

    def mean(self, start_us: int, end_us: int) -> float:
        coming = self.coming
        first = self.command
        excess = 0.0  # summed this way, a steady command comes back exactly
        while coming and coming[0][0] < end_us:
            time_us, kind, value = coming.popleft()
            command = self._command_for(kind, value)
            excess += (command - self.command) * (end_us - max(time_us, start_us))
            self.command = command
            self._changes.append(((time_us - start_us) / 1e6, self._place, command))
        if not excess:
            return first
        return max(-1.0, min(1.0, first + excess / (end_us - start_us or 1)))

    def _command_for(self, kind: int, value: int) -> float:
        if kind == PULSE_NS:
            pulse_us = value / 1000
            self._ready = self._ready or abs(pulse_us - self.output.neutral_us) <= ARMING_BAND_US
            return self.output.command_from_pulse_us(pulse_us) if self._ready else 0.0
        if kind == LEVEL:
            return float(value)
        if kind == DSHOT_FRAME:
            return self._dshot_command(value)
        self._ready = False
        return 0.0

    def _dshot_command(self, frame: int) -> float:
        if (frame ^ frame >> 4 ^ frame >> 8 ^ frame >> 12) & 15:
            return self.command
        throttle = frame >> 5
        self._ready = self._ready or throttle == 0
        if throttle < 48 or not self._ready:
            return 0.0
        if not self.output.dshot_3d:
            return (throttle - 47) / 2000
        speed = (throttle - 1047) / 1000 if throttle >= 1048 else (47 - throttle) / 1000
        return -speed if self.output.inverted else speed


class Escs:
    """Turns the pins' signals into each thruster's mean command."""

    def __init__(self, wiring: Wiring) -> None:
        self.changes: list[Change] = []  # during the last `mean_until`
        self._drivers = [_Driver(each, at, self.changes) for at, each in enumerate(wiring.outputs)]
        self._time_us = 0

    def hear(self, signals: Iterable[Signal]) -> None:
        drivers = self._drivers
        for time_us, place, kind, value in signals:
            drivers[place].hear(time_us, kind, value)

    def mean_until(self, time_us: int) -> list[float]:
        """Since the last call."""
        start_us, self._time_us = self._time_us, time_us
        self.changes.clear()
        return [
            driver.mean(start_us, time_us) if driver.coming else driver.command
            for driver in self._drivers
        ]


def telemetry_report(reading: EscReading, motor_poles: int) -> bytes:
    """What an ESC sends when it is asked."""
    rpm, current_a, voltage_v = reading[:3]
    counts = (voltage_v * 100, current_a * 100, 0, abs(rpm) * motor_poles / 200)
    report = REPORT.pack(25, *(round(max(0, min(0xFFFF, count))) for count in counts))
    return report + bytes([crc8(report)])
