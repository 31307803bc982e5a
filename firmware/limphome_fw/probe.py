"""The probe: a second Pico that timestamps every edge on GP0 to GP15 for the bench.

PIO samples the pins each microsecond and DMA files the changes in a ring, so the measurement
does not depend on how promptly this loop runs. The probe drives no pin.
"""

from array import array

from limphome_fw.console import WRITE_BYTES, padded
from limphome_fw.hardware import Maintenance
from limphome_fw.pio import PROBE_CYCLES_PER_SAMPLE, probe_program
from limphome_wire import messages
from limphome_wire.frames import FrameReader, decode, encode, encode_into, frame_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from limphome_fw.hardware import Hardware

REPORT_US = 10_000
_FRAMES_PER_STEP = 4
_RING_BITS = 12
_RING_WORDS = 1 << _RING_BITS - 2
_TRANSFERS = 0x0FFFFFFF  # the most that both chips' DMA can count
_PIO0_SM0_RX_REQUEST = 4
_MOV_Y_ONES = 0xA04B  # mov y, ~null: no 16 pins equal that, so the next sample is pushed


class Probe:
    def __init__(
        self, hardware: "Hardware", config: "dict[str, Any]", address_of: "Callable[[Any], int]"
    ) -> None:
        machine, rp2 = hardware.machine, hardware.rp2
        self._hardware = hardware
        self._identity = messages.identity_words(messages.ROLE_PROBE, 0, config["build"])
        self._session = hardware.random_bits(24)
        self._reader = FrameReader(messages.host_frames(0))
        pins = [machine.Pin(gp, machine.Pin.IN, machine.Pin.PULL_DOWN) for gp in range(16)]
        self._sampler = rp2.StateMachine(
            0, probe_program(rp2), freq=PROBE_CYCLES_PER_SAMPLE * 1_000_000, in_base=pins[0]
        )
        # Half-words keep clear of long integers. A DMA ring must be aligned to its size.
        space = array("H", bytes(2 << _RING_BITS))
        first = (-address_of(space) % (1 << _RING_BITS)) // 2
        self._ring = memoryview(space)[first : first + 2 * _RING_WORDS]
        self._dma = rp2.DMA()
        control = self._dma.pack_ctrl(
            inc_read=False, ring_size=_RING_BITS, ring_sel=True, treq_sel=_PIO0_SM0_RX_REQUEST
        )
        self._dma.config(
            read=self._sampler, write=self._ring, count=_TRANSFERS, ctrl=control, trigger=True
        )
        self._sampler.active(1)
        self._sent = 0
        self._words = [0] * (3 * messages.EDGES_PER_FRAME)
        self._frame = padded(bytes(frame_size(len(self._words))))
        view: Any = memoryview(self._frame)
        self._chunks = [view[at : at + WRITE_BYTES] for at in range(0, len(view), WRITE_BYTES)]
        self._reported_us = hardware.time.ticks_us()

    def step(self) -> int:
        hardware = self._hardware
        for frame in self._reader.feed(hardware.console.read()):
            kind, session, time_ms, _ = decode(frame)
            if kind == messages.HELLO:
                reply = encode(messages.IDENTITY, self._session, time_ms, self._identity)
                hardware.console.write(reply)
            elif kind == messages.MAINTAIN and session == self._session:
                self._sampler.active(0)
                self._dma.close()
                raise Maintenance
        now_us = hardware.time.ticks_us()
        due = hardware.time.ticks_diff(now_us, self._reported_us) >= REPORT_US
        if due:  # a sample even when nothing moves, so that the host can unwrap the time
            self._reported_us = now_us
            self._sampler.exec(_MOV_Y_ONES)
        for _ in range(_FRAMES_PER_STEP):
            if not self._report(due):
                break
        return 0

    def _report(self, even_if_short: bool) -> bool:
        captured = _TRANSFERS - self._dma.count
        if captured == _TRANSFERS:
            self._hardware.machine.reset()
        if captured - self._sent > _RING_WORDS // 2:  # overrun: the host sees the gap in the count
            self._sent = captured - 1
        count = min(captured - self._sent, messages.EDGES_PER_FRAME)
        if count < (1 if even_if_short else messages.EDGES_PER_FRAME):
            return False
        ring, words, wrap = self._ring, self._words, 2 * _RING_WORDS - 1
        at = 2 * self._sent & wrap
        for place in range(0, 3 * count, 3):
            time_us, levels = 0xFFFF - ring[at], ring[at + 1]
            words[place] = levels >> 4
            words[place + 1] = (levels & 15) << 4 | time_us >> 12
            words[place + 2] = time_us & 0xFFF
            at = at + 2 & wrap
        encode_into(self._frame, messages.EDGES, self._sent, count, words)
        for chunk in self._chunks:
            self._hardware.console.write(chunk)
        self._sent += count
        return True
