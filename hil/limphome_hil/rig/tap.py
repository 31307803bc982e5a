"""Reads the probe: a second Pico that measures the thruster board's real pulses."""

from limphome.model.wiring import Wiring
from limphome_hil.rig.edges import EdgeReader
from limphome_hil.rig.escs import Signal
from limphome_wire import messages
from limphome_wire.frames import MASK_24, FrameReader, decode


class Tap:
    """Turns the probe's bytes into signals. Channel n is on the probe's GPn."""

    def __init__(self, wiring: Wiring) -> None:
        self.time_us = 0  # on the probe's clock, of its latest sample
        self._signals: list[Signal] = []
        self._pins = [
            (1 << output.channel, EdgeReader(place, output, self._signals))
            for place, output in enumerate(wiring.outputs)
            if not output.is_dshot
        ]
        self._valves = sum(1 << out.channel for out in wiring.outputs if out.kind == "valve")
        self._reader = FrameReader({messages.EDGES: messages.board_frames(0)[messages.EDGES]})
        self._next_index: int | None = None
        self._levels = 0

    def feed(self, data: bytes) -> list[Signal]:
        for frame in self._reader.feed(data):
            _, index, count, words = decode(frame)
            for at in range(0, 3 * count, 3):
                levels = words[at] << 4 | words[at + 1] >> 4
                clock_us = (words[at + 1] & 15) << 12 | words[at + 2]
                self._sample(levels, clock_us, after_gap=at == 0 and index != self._next_index)
            self._next_index = (index + count) & MASK_24
        for _, pin in self._pins:
            pin.check_silence(self.time_us * 1000)
        signals = self._signals.copy()
        self._signals.clear()
        return signals

    def _sample(self, levels: int, clock_us: int, after_gap: bool) -> None:
        self.time_us += (clock_us - self.time_us) & 0xFFFF
        changed, self._levels = levels ^ self._levels, levels
        if after_gap:  # a valve's level is still good; the time of a servo's edge is not
            changed &= self._valves
        for mask, pin in self._pins:
            if changed & mask:
                pin.edge(self.time_us * 1000, bool(levels & mask))
            elif after_gap:
                pin.lose_track()
