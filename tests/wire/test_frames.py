import itertools
import random
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from limphome_wire import messages
from limphome_wire.frames import FrameReader, decode, encode, frame_size

KINDS = messages.host_frames(8)
WORDS = [48, 4048, 2048, 2049, 0, 4095, 1234, 3210]
SETPOINT = encode(messages.SETPOINT, 0xABCDEF, 0x123456, WORDS)
STOP = encode(messages.STOP, 0, 7, [])


@st.composite
def host_messages(draw):
    kind = draw(st.sampled_from(sorted(KINDS)))
    words = draw(st.lists(st.integers(0, 4095), min_size=KINDS[kind], max_size=KINDS[kind]))
    return kind, draw(st.integers(0, 0xFFFFFF)), draw(st.integers(0, 0xFFFFFF)), words


def digits(value, count):
    return bytes(48 + value // 64**place % 64 for place in reversed(range(count)))


def test_the_example_in_the_protocol_page():
    assert encode(messages.SETPOINT, 0x123456, 1000, [2048, 3048]) == b"&4SAF00?XP0_X" + digits(
        zlib.crc32(b"&4SAF00?XP0_X"), 4
    )


def test_the_numbers_in_the_protocol_page():
    assert {chr(kind): count for kind, count in messages.host_frames(5).items()} == {
        "!": 0, "#": 0, "$": 0, "%": 3, "&": 5, "(": 0, ")": 0,
    }  # fmt: skip
    assert {chr(kind): count for kind, count in messages.board_frames(5).items()} == {
        "*": 6, "+": 6, ",": 11, "-": 36,
    }  # fmt: skip
    flags = messages.FLAG_ARMED, messages.FLAG_OFFERED, messages.FLAG_KILLED, messages.REASON_MASK
    assert flags == (0x100, 0x200, 0x400, 0xFF)
    reasons = "NONE BOOT WATCHDOG HOST TIMEOUT KILL_SWITCH EXCEPTION STALL"
    assert [getattr(messages, f"REASON_{name}") for name in reasons.split()] == list(range(8))
    assert (messages.NEUTRAL_WORD, messages.FULL_SCALE) == (2048, 2000)
    assert (messages.ROLE_THRUSTERS, messages.ROLE_PROBE) == (0, 1)
    words = messages.identity_words(1, 0xABCDEF, 0x123457)
    assert words == [1, 0xABC, 0xDEF, 1, 0x123, 0x457]
    assert messages.read_identity([9, 0xABC, 0xDEF, 1, 0x123, 0x457]) == (9, 1, 0xABCDEF, 0x123457)


def test_every_one_and_two_bit_flip_is_dropped_and_the_next_frame_kept():
    reader = FrameReader(KINDS)
    number = int.from_bytes(SETPOINT)
    for first, second in itertools.combinations_with_replacement(range(8 * len(SETPOINT)), 2):
        damaged = (number ^ (1 << first | 1 << second)).to_bytes(len(SETPOINT))
        assert reader.feed(damaged + STOP) == [STOP]


@pytest.mark.parametrize("cut", range(len(SETPOINT)))
@pytest.mark.parametrize("following", [SETPOINT, STOP])
def test_a_cut_frame_does_not_hold_up_the_next(cut, following):
    reader = FrameReader(KINDS)
    assert reader.feed(SETPOINT[:cut]) == []
    assert reader.feed(following) == [following]
    assert reader.feed(SETPOINT[cut + 1 :] + following) == [following]


def test_a_frame_may_come_byte_by_byte():
    reader = FrameReader(KINDS)
    found = [reader.feed(bytes([byte])) for byte in b"~" + SETPOINT + STOP]
    assert found == [[]] * 29 + [[SETPOINT]] + [[]] * 12 + [[STOP]]


@pytest.mark.parametrize("word", [-1, 4096, 40000])
def test_a_word_out_of_range_never_wraps(word):
    with pytest.raises(ValueError, match="12 bits"):
        encode(messages.SETPOINT, 0, 0, [word])


def test_time_wraps_at_24_bits():
    assert decode(encode(messages.STOP, 0, (1 << 24) + 5, []))[2] == 5


@given(host_messages())
def test_frames_are_as_documented_and_decode_to_what_was_encoded(message):
    kind, session, time_ms, words = message
    body = bytes([kind]) + digits(session, 4) + digits(time_ms, 4)
    body += b"".join(digits(word, 2) for word in words)
    frame = encode(*message)
    assert frame == body + digits(zlib.crc32(body), 4)
    assert len(frame) == frame_size(len(words))
    assert frame.decode("ascii").isprintable()  # so it does nothing at a MicroPython prompt
    assert decode(frame) == message


@given(st.lists(st.tuples(st.binary(max_size=40), host_messages()), max_size=6), st.randoms())
def test_frames_survive_any_junk_between_them_and_any_chunking(parts, chance):
    stream = b"".join(junk + encode(*message) for junk, message in parts)
    reader, found = FrameReader(KINDS), []
    while stream:
        size = chance.randint(1, 70)
        found += reader.feed(stream[:size])
        stream = stream[size:]
    assert [decode(frame) for frame in found] == [message for _, message in parts]


def test_noise_makes_no_frame_and_is_not_kept():
    reader, chance = FrameReader(KINDS), random.Random(1)
    for _ in range(1000):
        assert reader.feed(chance.randbytes(1000)) == []
        assert len(reader._rest) < len(SETPOINT)
    assert reader.feed(SETPOINT) == [SETPOINT]


def test_a_frame_is_passed_once_and_without_its_neighbours():
    reader = FrameReader(KINDS)
    assert reader.feed(b"~~" + STOP + b"~~") == [STOP]
    assert reader.feed(STOP[:-1]) == []
    assert reader.feed(STOP[-1:]) == [STOP]
    assert reader.feed(STOP[-1:]) == []
