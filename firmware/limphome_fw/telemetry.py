"""Asks the ESCs for telemetry in turn. They share a wire, and their answers carry no address."""

from limphome_wire.messages import ESC_REPORT_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from limphome_fw.outputs import DShot

TURN_US = 10_000
HUSH_US = 50_000
REPORTS_PER_REPLY = 3  # with a status, they fit the smallest USB buffer


class Telemetry:
    def __init__(self, uart: "Any", dshots: "dict[int, DShot]") -> None:
        self._uart = uart
        self._dshots = dshots
        self._turns = sorted(dshots)
        self._asked = False
        self._wait_us = 0
        self._reports: dict[int, bytes] = {}
        self._unsent: list[int] = []  # oldest first; a place is here at most once

    def hush(self) -> None:
        """Ignore the wire for a while: a DShot command makes every ESC answer at once."""
        self._asked = False
        self._wait_us = HUSH_US

    def service(self, elapsed_us: int) -> int:
        self._wait_us -= elapsed_us
        if self._wait_us <= 0:
            self._wait_us = TURN_US
            waiting = self._uart.any()
            report = self._uart.read(waiting) if waiting else b""
            place = self._turns.pop(0)
            self._turns.append(place)
            if self._asked and waiting == ESC_REPORT_BYTES:
                self._reports[place] = report
                if place not in self._unsent:
                    self._unsent.append(place)
            self._asked = self._dshots[self._turns[0]].wants_telemetry = True
        return self._wait_us

    def take(self) -> "list[list[int]]":
        """The words of the next few TELEMETRY frames. The host checks and reads the reports."""
        places = self._unsent[:REPORTS_PER_REPLY]
        del self._unsent[:REPORTS_PER_REPLY]
        return [[place] + list(self._reports[place]) for place in places]
