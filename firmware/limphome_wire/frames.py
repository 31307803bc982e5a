"""Frames: a kind, a session, a time and some 12-bit words, under a checksum.

Every byte is printable, so a frame cannot interrupt or reset a MicroPython prompt. Only a
frame's first byte is below ZERO, so a reader finds the next frame after any damage.
"""

from binascii import crc32

ZERO = 48  # each later byte is six bits, plus this
MASK_24 = 0xFFFFFF
_HEADER_BYTES = 9
_CHECK_BYTES = 4


def frame_size(word_count: int) -> int:
    return _HEADER_BYTES + 2 * word_count + _CHECK_BYTES


def _digits(value: int) -> bytes:
    """The low 24 bits of `value`, most significant first."""
    value &= MASK_24
    return bytes(
        (
            ZERO + (value >> 18),
            ZERO + (value >> 12 & 63),
            ZERO + (value >> 6 & 63),
            ZERO + (value & 63),
        )
    )


def encode(kind: int, session: int, time_ms: int, words: "list[int]") -> bytes:
    """One frame. A word outside 0 to 4095 raises ValueError: it never wraps."""
    frame = bytearray((kind,)) + _digits(session) + _digits(time_ms)
    append = frame.append
    for word in words:
        if word >> 12:
            raise ValueError("a word has 12 bits")
        append(ZERO + (word >> 6))
        append(ZERO + (word & 63))
    return bytes(frame) + _digits(crc32(frame))


def decode(frame: bytes) -> "tuple[int, int, int, list[int]]":
    """The kind, session, time and words of a frame that a FrameReader passed."""
    zeros = 65 * ZERO
    words = []
    at = 1
    end = len(frame) - _CHECK_BYTES
    while at < end:  # half the time of a comprehension on MicroPython
        words.append((frame[at] << 6) + frame[at + 1] - zeros)
        at += 2
    return frame[0], (words[0] << 12) + words[1], (words[2] << 12) + words[3], words[4:]


class FrameReader:
    """Finds whole, undamaged frames in a byte stream. It keeps less than one frame of bytes."""

    def __init__(self, words_of_kind: "dict[int, int]") -> None:
        self._sizes = {kind: frame_size(count) for kind, count in words_of_kind.items()}
        self._rest = b""

    def feed(self, data: "bytes | memoryview") -> "list[bytes]":
        frames = []
        stream = self._rest + data
        sizes = self._sizes
        at = 0
        end = len(stream)
        while at < end:
            step = 1
            if stream[at] in sizes:
                size = sizes[stream[at]]
                frame = stream[at : at + size]
                if at + size > end:
                    if min(frame[1:] + b"0") >= ZERO:  # no later frame has begun: wait for more
                        break
                elif frame[-_CHECK_BYTES:] == _digits(crc32(frame[:-_CHECK_BYTES])):
                    frames.append(frame)
                    step = size
            at += step
        self._rest = stream[at:]
        return frames
