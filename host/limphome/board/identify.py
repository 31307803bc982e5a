"""Asks a board what it runs, and waits for the answer. For set-up: the daemon uses the link."""

import time
from typing import NamedTuple

from limphome.board.link import Port
from limphome_wire import messages
from limphome_wire.frames import FrameReader, decode, encode

_ASK_EVERY_S = 0.25
_READ_EVERY_S = 0.01


class Identity(NamedTuple):
    protocol: int
    role: int
    config_digest: int
    build_digest: int
    session: int


def ask_identity(port: Port, timeout_s: float) -> Identity | None:
    """None if nothing answers in time, or at once if a prompt echoes the question."""
    reader = FrameReader({messages.IDENTITY: messages.board_frames(0)[messages.IDENTITY]})
    stamp_ms = time.monotonic_ns() // 1_000_000 & 0xFFFFFF  # tells our answer from an old one
    hello = encode(messages.HELLO, 0, stamp_ms, [])
    started_s = ask_at_s = time.monotonic()
    heard = b""
    while (now_s := time.monotonic()) < started_s + timeout_s and hello not in heard:
        if now_s >= ask_at_s:
            ask_at_s = now_s + _ASK_EVERY_S
            port.write(hello)
        time.sleep(_READ_EVERY_S)
        data = port.read()
        heard = heard[-len(hello) :] + data
        for frame in reader.feed(data):
            _, session, time_ms, words = decode(frame)
            if time_ms == stamp_ms:
                return Identity(*messages.read_identity(words), session)
    return None
