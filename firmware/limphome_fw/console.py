"""The serial line to the host, which never makes the loop wait."""

import select

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

READ_BYTES = 64
# A port that polls as writable promises one free byte, and a longer write can then block for
# seconds. USB buffers and packets are multiples of this size, so if every write is this size
# too, one free byte means room for all of it.
WRITE_BYTES = 32


def padded(data: "bytes | bytearray") -> bytearray:
    return bytearray(data + b"~" * (-len(data) % WRITE_BYTES))


class Console:
    def __init__(self, source: "Any", sink: "Any") -> None:
        self._read_into = source.readinto
        self._write = sink.write
        self._readable = _poller(source, select.POLLIN)
        self._writable = _poller(sink, select.POLLOUT)
        buffer = memoryview(bytearray(READ_BYTES))
        self._slots = [buffer[at : at + 1] for at in range(READ_BYTES)]
        self._filled = [buffer[:count] for count in range(READ_BYTES + 1)]

    def wait(self, timeout_ms: int) -> None:
        """Return as soon as there is something to read."""
        self._readable(timeout_ms)

    def read(self) -> "bytes | memoryview":
        """What has arrived, up to READ_BYTES. Byte by byte, since a longer read waits to fill."""
        readable = self._readable
        read_into = self._read_into
        count = 0
        for slot in self._slots:
            for _ in readable(0):
                read_into(slot)
                break
            else:
                break
            count += 1
        return self._filled[count]

    def write(self, data: "bytes | bytearray") -> None:
        """Send what there is room for, and drop the rest."""
        if len(data) != WRITE_BYTES:
            for at in range(0, len(data), WRITE_BYTES):
                self.write(padded(data[at : at + WRITE_BYTES]))
        elif any(self._writable(0)):
            self._write(data)


def _poller(stream: "Any", event: int) -> "Any":
    poller: Any = select.poll()
    poller.register(stream, event)
    return poller.ipoll
