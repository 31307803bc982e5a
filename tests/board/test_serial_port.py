import os
import types

import pytest

from limphome.board import serial_port
from limphome.board.serial_port import SerialPort, find_board
from limphome.errors import InputError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs ptys")


class Device:
    """A pty that is listed as a USB device."""

    def __init__(self, bus, serial_number, vid=0x2E8A, pid=5):
        self.far_end, self._near_end = os.openpty()
        self.name = os.ttyname(self._near_end)
        self._bus = bus
        self._entry = types.SimpleNamespace(
            device=self.name, vid=vid, pid=pid, serial_number=serial_number, location="1-1"
        )
        bus.append(self._entry)

    def unplug(self):
        self._bus.remove(self._entry)
        os.close(self.far_end)
        os.close(self._near_end)


@pytest.fixture
def bus(monkeypatch):
    entries = []
    monkeypatch.setattr(serial_port.list_ports, "comports", lambda: list(entries))
    return entries


def test_the_board_is_found_again_under_a_new_name_and_a_stranger_is_left_alone(bus):
    board = Device(bus, "ours")
    port = SerialPort(board.name)
    board.unplug()
    port.write(b"lost")
    assert (port.read(), "unplugged" in port.problem) == (b"", True)
    stranger = Device(bus, "theirs")
    assert not any(port.read() for _ in range(20))
    assert port.problem
    board = Device(bus, "ours")
    for _ in range(5):
        port.read()
    port.write(b"found")
    assert (port.problem, port.device, os.read(board.far_end, 99)) == ("", board.name, b"found")
    port.close()
    for device in (board, stranger):
        device.unplug()


def test_a_board_that_does_not_read_cannot_block_the_host(bus):
    board = Device(bus, "ours")
    port = SerialPort(board.name)
    for _ in range(300):
        port.write(bytes(1000))
    assert port.problem == ""
    port.close()
    board.unplug()


def test_a_port_in_use_or_missing_is_explained(bus, tmp_path):
    board = Device(bus, "ours")
    first = SerialPort(board.name)
    assert "another program has it open" in SerialPort(board.name).problem
    assert "no such port" in SerialPort(str(tmp_path / "ttyACM9")).problem
    first.close()
    assert not any(first.read() for _ in range(10))
    assert SerialPort(board.name).problem == ""
    board.unplug()


def test_only_a_lone_micropython_board_is_chosen(bus):
    sonar = Device(bus, "0001", vid=0x10C4, pid=0xEA60)
    with pytest.raises(InputError, match=f"--port.*{sonar.name}"):
        find_board()
    board = Device(bus, "one")
    assert find_board() == board.name
    probe = Device(bus, "two")
    with pytest.raises(InputError, match="several boards"):
        find_board()
    for device in (sonar, board, probe):
        device.unplug()
