"""The board's serial port, named or found."""

import time

from limphome.board.link import Port
from limphome.board.serial_port import SerialPort, find_board
from limphome.daemon.config import FIND_THE_BOARD, Config
from limphome.errors import InputError

_LOOK_EVERY_S = 1.0


def open_board_port(config: Config) -> Port:
    named = config.file.board.port
    return _SoughtPort() if named == FIND_THE_BOARD else SerialPort(str(config.beside(named)))


class _SoughtPort:
    """At boot the daemon may be up before the board is."""

    def __init__(self) -> None:
        self._port: SerialPort | None = None
        self._look_s, self._not_found = 0.0, ""
        self.read()

    @property
    def problem(self) -> str:
        return self._port.problem if self._port else self._not_found

    def read(self) -> bytes:
        if self._port is None and time.monotonic() >= self._look_s:
            self._look_s = time.monotonic() + _LOOK_EVERY_S
            try:
                self._port = SerialPort(find_board())
            except InputError as error:
                self._not_found = f"No board: {error}".replace("--port", "board.port")
        return self._port.read() if self._port else b""

    def write(self, data: bytes) -> None:
        if self._port:
            self._port.write(data)

    def close(self) -> None:
        if self._port:
            self._port.close()
