"""The console, against a model of MicroPython's USB serial port, which blocks readily."""

import types

import pytest
from hypothesis import given
from hypothesis import strategies as st

from limphome_fw import console


class Usb:
    POLLIN, POLLOUT = 1, 4

    def __init__(self):
        self.incoming = bytearray()
        self.fifo = bytearray()
        self.timeouts_ms = []

    def readinto(self, buffer):
        assert len(buffer) <= len(self.incoming), "the read would block"
        buffer[:] = self.incoming[: len(buffer)]
        del self.incoming[: len(buffer)]

    def write(self, data):
        assert len(self.fifo) + len(data) <= 256, "the write would block"
        self.fifo += data

    def poll(self):
        events = []

        def ipoll(timeout_ms):
            self.timeouts_ms.append(timeout_ms)
            ready = self.incoming if events == [self.POLLIN] else len(self.fifo) < 256
            return iter([(self, events[0])] if ready else [])

        return types.SimpleNamespace(register=lambda _, event: events.append(event), ipoll=ipoll)


def open_console():
    usb = Usb()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(console, "select", usb)
        return usb, console.Console(usb, usb)


def test_it_reads_what_is_there_a_bounded_amount_at_a_time():
    usb, line = open_console()
    usb.incoming += bytes(range(70))
    assert [bytes(line.read()) for _ in range(3)] == [bytes(range(64)), bytes(range(64, 70)), b""]
    assert set(usb.timeouts_ms) == {0}
    line.wait(3)
    assert usb.timeouts_ms[-1] == 3


@pytest.mark.parametrize(("size", "padding"), [(0, 0), (1, 31), (31, 1), (32, 0), (33, 31)])
def test_writes_are_padded_to_whole_chunks(size, padding):
    usb, line = open_console()
    line.write(bytes(range(size)))
    assert usb.fifo == bytes(range(size)) + b"~" * padding
    assert not any(usb.timeouts_ms)


@given(st.lists(st.one_of(st.binary(min_size=1, max_size=100), st.none()), max_size=30))
def test_no_write_blocks_however_seldom_the_host_reads(steps):
    usb, line = open_console()
    for data in steps:
        if data is None:
            del usb.fifo[:64]  # the host takes one USB packet
        else:
            had_room = len(usb.fifo) < 256
            before = len(usb.fifo)
            line.write(data)
            assert (len(usb.fifo) > before) == had_room


def test_what_does_not_fit_is_dropped():
    usb, line = open_console()
    line.write(bytes(300))
    assert usb.fifo == bytes(256)
