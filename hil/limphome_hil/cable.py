"""A serial device for a virtual board, which another process can open, and a test can unplug."""

import os
import select
import tty
from contextlib import suppress
from pathlib import Path

from limphome_hil.rig import Rig
from limphome_wire import messages
from limphome_wire.frames import FrameReader, decode


class Cable:
    def __init__(self, rig: Rig, device: Path) -> None:
        self.device, self._rig, self._port = device, rig, rig.host_port()
        self._reader = FrameReader(messages.board_frames(len(rig.wiring.outputs)))
        self._ends: list[int] = []
        self.has_armed = False
        self.noise = b""  # to be sent to the host, once
        self.plug_in()

    def plug_in(self) -> None:
        self._ends = list(os.openpty())
        tty.setraw(self._ends[1])
        os.set_blocking(self._ends[0], False)
        self.device.symlink_to(os.ttyname(self._ends[1]))
        self._rig.reset_board()  # USB powers it

    def unplug(self) -> None:
        self.device.unlink(missing_ok=True)
        while self._ends:
            os.close(self._ends.pop())

    def carry(self, wait_s: float) -> None:
        """Moves what is waiting each way, after waiting this long at most for the host."""
        if select.select(self._ends[:1], [], [], wait_s)[0]:
            self._port.write(os.read(self._ends[0], 4096))
        replies = self._port.read()
        for frame in () if self.has_armed else self._reader.feed(replies):
            kind, _, _, words = decode(frame)
            self.has_armed |= kind == messages.STATUS and bool(words[0] & messages.FLAG_ARMED)
        data, self.noise = self.noise + replies, b""
        if data and self._ends:
            with suppress(BlockingIOError):
                os.write(self._ends[0], data)
