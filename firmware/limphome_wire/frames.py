"""Frames: a kind, a session, a time and some 12-bit words, under a checksum.

Every byte is printable, so a frame cannot interrupt or reset a MicroPython prompt. Only a
frame's first byte is below "0", so a reader finds the next frame after any damage. Each later
byte is a digit: six bits, plus 48. The loops spell such numbers out, since on a Pico each
look-up of a name costs microseconds.
"""

from binascii import crc32

MASK_24 = 0xFFFFFF
SESSION_AT = 1
TIME_AT = 5
WORDS_AT = 9
WORD_BIAS = 48 * 65  # a word is (first digit << 6) + second digit - WORD_BIAS


def frame_size(word_count: int) -> int:
    return WORDS_AT + 2 * word_count + 4


def read_24(frame: bytes, at: int) -> int:
    digits = (frame[at] << 18) + (frame[at + 1] << 12) + (frame[at + 2] << 6) + frame[at + 3]
    return digits - 48 * 0o1010101


def _write_24(frame: bytearray, at: int, value: int) -> None:
    value &= 0xFFFFFF
    frame[at] = 48 + (value >> 18)
    frame[at + 1] = 48 + (value >> 12 & 63)
    frame[at + 2] = 48 + (value >> 6 & 63)
    frame[at + 3] = 48 + (value & 63)


def encode(kind: int, session: int, time_ms: int, words: "list[int]") -> bytes:
    frame = bytearray(frame_size(len(words)))
    encode_into(frame, kind, session, time_ms, words)
    return bytes(frame)


def encode_into(
    frame: bytearray, kind: int, session: int, time_ms: int, words: "list[int]"
) -> None:
    """A word outside 0 to 4095 raises ValueError: it never wraps."""
    frame[0] = kind
    _write_24(frame, SESSION_AT, session)
    _write_24(frame, TIME_AT, time_ms)
    at = WORDS_AT
    for word in words:
        if word >> 12:
            raise ValueError("a word has 12 bits")
        frame[at] = 48 + (word >> 6)
        frame[at + 1] = 48 + (word & 63)
        at += 2
    _write_24(frame, at, crc32(frame[:at]))


def decode(frame: bytes) -> "tuple[int, int, int, list[int]]":
    """The kind, session, time and words of a frame that a FrameReader passed."""
    places = range(WORDS_AT, len(frame) - 4, 2)
    words = [(frame[at] << 6) + frame[at + 1] - WORD_BIAS for at in places]
    return frame[0], read_24(frame, SESSION_AT), read_24(frame, TIME_AT), words


class FrameReader:
    """Finds whole, undamaged frames in a byte stream. It keeps less than one frame of bytes."""

    def __init__(self, words_of_kind: "dict[int, int]") -> None:
        self._sizes = bytes(
            frame_size(words_of_kind[byte]) if byte in words_of_kind else 0 for byte in range(256)
        )
        self._rest = b""

    def feed(self, data: "bytes | memoryview") -> "list[bytes]":
        frames: list[bytes] = []
        stream = self._rest + data
        sizes = self._sizes
        length = len(stream)
        at = 0
        while at < length:
            end = at + sizes[stream[at]]
            if end > length:
                if min(stream[at + 1 :] + b"0") == 48:  # no later frame has begun: wait for more
                    self._rest = stream[at:]
                    return frames
            elif end > at:
                check = crc32(stream[at : end - 4]) & 0xFFFFFF
                if (
                    stream[end - 4] == 48 + (check >> 18)
                    and stream[end - 3] == 48 + (check >> 12 & 63)
                    and stream[end - 2] == 48 + (check >> 6 & 63)
                    and stream[end - 1] == 48 + (check & 63)
                ):
                    frames.append(stream if end - at == length else stream[at:end])
                    at = end
                    continue
            at += 1
        self._rest = b""
        return frames
