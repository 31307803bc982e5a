"""Helpers for the tests of the wire, the firmware, the link and the rigs."""

import os
from pathlib import Path

import pytest

from limphome.board.config import config_digest
from limphome.files import check_table
from limphome.model.wiring import BoardKeys, OutputKeys, ThrusterOutput, resolve_wiring
from limphome_hil.rig.interpreter import NoMicroPythonError, find_micropython
from limphome_wire import messages
from limphome_wire.frames import FrameReader, decode, encode


def wiring_of(*thrusters, **board):
    """Each thruster is a dict of output keys; `one_way=True` stands for max_reverse_n = 0."""
    outputs = []
    for place, given in enumerate(thrusters):
        keys = dict(given)
        one_way = keys.pop("one_way", keys.get("output") == "valve")
        outputs.append(
            ThrusterOutput(f"t{place}", check_table(keys, OutputKeys), not one_way, False)
        )
    return resolve_wiring(check_table(board, BoardKeys), outputs)


def micropython():
    try:
        return find_micropython(print)
    except NoMicroPythonError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def pico_image():
    if not os.environ.get("LIMPHOME_PICO_UF2"):
        pytest.skip("set LIMPHOME_PICO_UF2 to a MicroPython image for the Pico")
    return Path(os.environ["LIMPHOME_PICO_UF2"])


class RawHost:
    """Speaks frames to a rig's board, with none of the link's good manners."""

    def __init__(self, rig):
        self.rig = rig
        self.port = rig.host_port()
        self.now_us = 0
        self.session = 0
        self.state = None
        self.applied = None
        self.replies = []
        self.signals = []  # (time_us, place, kind, value): everything that the pins did
        self._reader = FrameReader(messages.board_frames(len(rig.wiring.outputs)))
        hear = rig._escs.hear

        def overhear(signals):
            self.signals.extend(map(tuple, signals))
            hear(signals)

        rig._escs.hear = overhear

    @property
    def armed(self):
        return bool(self.state & messages.FLAG_ARMED)

    @property
    def reason(self):
        return self.state & messages.REASON_MASK

    def frame(self, kind, words=(), *, session=None, late_ms=0):
        session = self.session if session is None else session
        return encode(kind, session, self.now_us // 1000 - late_ms, list(words))

    def setpoint(self, values, **header):
        words = [messages.NEUTRAL_WORD + value for value in values]
        return self.frame(messages.SETPOINT, words, **header)

    def arm_frame(self, **header):
        return self.frame(
            messages.ARM, messages.arm_words(config_digest(self.rig.wiring)), **header
        )

    def send(self, data, then_ms=1):
        self.port.write(data)
        return self.wait(then_ms)

    def wait(self, duration_ms):
        commands = self.rig.advance(duration_ms / 1000)
        self.now_us += round(duration_ms * 1000)
        for frame in self._reader.feed(self.port.read()):
            kind, self.session, _, words = reply = decode(frame)
            self.replies.append(reply)
            if kind == messages.STATUS:
                self.state = words[0]
                self.applied = [word - messages.NEUTRAL_WORD for word in words[1:]]
        return commands

    def look(self):
        """Get a status, with a frame that changes nothing."""
        self.send(self.setpoint([0] * len(self.rig.wiring.outputs), session=self.session ^ 1), 0)
        return self

    def arm(self):
        self.send(self.frame(messages.PREPARE))
        self.send(self.arm_frame())
        assert self.armed
        return self

    def hold(self, values, duration_ms):
        for _ in range(duration_ms // 50):
            commands = self.send(self.setpoint(values), 50)
        return commands

    def pin(self, place):
        return [(time_us, value) for time_us, at, _, value in self.signals if at == place]
