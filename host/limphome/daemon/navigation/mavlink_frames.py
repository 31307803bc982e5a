"""Finds MAVLink frames in bytes, and has pymavlink decode them."""

import re
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

__all__ = ["Deframer", "dialect"]

_START = re.compile(b"[\xfd\xfe]")
_V2, _V1_HEAD, _V2_HEAD, _CRC_BYTES, _SIGNATURE_BYTES = 0xFD, 6, 10, 2, 13
_MOST_FALSE_STARTS = 64  # in one read; after that the rest of it is not worth the time


class Deframer:
    """After a false start it moves on by one byte. The library's own reader skips the length
    that the noise claimed, and loses the good frames in it."""

    def __init__(self) -> None:
        self._codec = dialect.MAVLink(None)
        self._rest = b""

    def feed(self, data: bytes, is_stream: bool = True) -> list[Any]:
        data, self._rest = self._rest + data, b""
        messages, at, false_starts = [], 0, 0
        while false_starts < _MOST_FALSE_STARTS and (found := _START.search(data, at)):
            at = found.start()
            end = self._end(data, at)
            if end > len(data) and is_stream:
                self._rest = data[at:]
                break
            try:
                if not at < end <= len(data):
                    raise dialect.MAVError("no such frame")
                messages.append(self._codec.decode(bytearray(data[at:end])))
                at = end
            except dialect.MAVError:
                at, false_starts = at + 1, false_starts + 1
        return messages

    @staticmethod
    def _end(data: bytes, at: int) -> int:
        """Where the frame would end; `at` if its head shows that it is none that we know."""
        is_v2 = data[at] == _V2
        head = _V2_HEAD if is_v2 else _V1_HEAD
        if at + head > len(data):
            return at + head
        flags = data[at + 2] if is_v2 else 0
        kind = int.from_bytes(data[at + 7 : at + 10], "little") if is_v2 else data[at + 5]
        if flags > 1 or kind not in dialect.mavlink_map:
            return at
        return at + head + data[at + 1] + _CRC_BYTES + flags * _SIGNATURE_BYTES
