"""What the host knows of the board. Nothing here touches a serial port."""

from typing import NamedTuple


class EscTelemetry(NamedTuple):
    rpm: float  # of the shaft; ESCs report no direction
    current_a: float
    voltage_v: float
    temperature_c: float = 0.0


class BoardStatus(NamedTuple):
    connected: bool
    armed: bool
    reason: str  # why it is not armed; empty when it is
    killed: bool
    applied: tuple[float, ...]  # commands on the outputs, after the board's limits
    fresh: bool  # whether a reply came since the last poll
    telemetry: tuple[EscTelemetry | None, ...]  # None for an ESC that is silent
    arming: bool = False  # whether a request to arm is still under way
    link_failed: bool = False  # whether it is unarmed through the link or a restart, and no worse
