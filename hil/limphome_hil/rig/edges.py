"""Turns edges on real or emulated pins into the pulses, levels and frames that they carry."""

from limphome.model.wiring import Output
from limphome_hil.rig.escs import Signal
from limphome_hil.rig.virtual.chip import DSHOT_FRAME, LEVEL, PULSE_NS, SILENT

_SILENCE_NS = 60_000_000  # three periods at the slowest rate


class EdgeReader:
    """Reads one thruster's pin, and appends what it finds to `signals`."""

    def __init__(self, place: int, output: Output, signals: list[Signal]) -> None:
        self._place = place
        self._kind = output.kind
        self._bit_ns = 1e6 / int(output.kind.removeprefix("dshot")) if output.is_dshot else 0.0
        self._signals = signals
        self._rose_ns: float | None = None
        self._heard_ns: float | None = None
        self._fell_ns = 0.0
        self._bits = 1  # under a marker bit

    def edge(self, time_ns: float, high: bool) -> None:
        if self._kind == "valve":
            self._emit(time_ns, LEVEL, high)
        elif high:
            self._rose_ns = time_ns
        elif self._rose_ns is not None:
            self._pulse(self._rose_ns, time_ns)
            self._rose_ns = None

    def lose_track(self) -> None:
        """Edges were missed, so the pulse under way cannot be measured."""
        self._rose_ns = None

    def check_silence(self, time_ns: float) -> None:
        if self._heard_ns is not None and time_ns - self._heard_ns > _SILENCE_NS:
            self._emit(self._heard_ns, SILENT, 0)
            self._heard_ns = None

    def _pulse(self, rose_ns: float, fell_ns: float) -> None:
        self._heard_ns = fell_ns
        if not self._bit_ns:
            self._emit(fell_ns, PULSE_NS, round(fell_ns - rose_ns))
            return
        if rose_ns - self._fell_ns > 2 * self._bit_ns:
            self._bits = 1
        self._fell_ns = fell_ns
        self._bits = self._bits << 1 | (fell_ns - rose_ns > 0.56 * self._bit_ns)
        if self._bits >> 16 == 1:
            self._emit(fell_ns, DSHOT_FRAME, self._bits & 0xFFFF)

    def _emit(self, time_ns: float, kind: int, value: int) -> None:
        self._signals.append((round(time_ns / 1000), self._place, kind, int(value)))
