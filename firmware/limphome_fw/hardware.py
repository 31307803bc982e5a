"""All that the firmware may touch. A board fills it with MicroPython's modules, a bench with
virtual ones."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    class Line(Protocol):
        def wait(self, timeout_ms: int) -> None: ...
        def read(self) -> "bytes | memoryview": ...
        def write(self, data: "bytes | bytearray") -> None: ...


class Maintenance(BaseException):
    """Ends the loop and leaves the board at its prompt, to be flashed."""


class Hardware:
    def __init__(
        self,
        machine: "Any",
        rp2: "Any",
        time: "Any",
        console: "Line",
        random_bits: "Callable[[int], int]",
    ) -> None:
        self.machine = machine
        self.rp2 = rp2  # None on other chips
        self.time = time
        self.console = console
        self.random_bits = random_bits
