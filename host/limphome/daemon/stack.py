"""The one stack that drives a vehicle, whether under `run`, on the bench or in a campaign."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from limphome.autopilot.supervisor import Autopilot
from limphome.board.link import BoardLink
from limphome.daemon.config import SafetyKeys
from limphome.daemon.loop import Daemon
from limphome.daemon.navigation.source import Source
from limphome.daemon.station import Station
from limphome.events import Event
from limphome.records.log import LogWriter


class Stack(NamedTuple):
    daemon: Daemon
    station: Station


def build_stack(
    autopilot: Autopilot,
    link: BoardLink,
    source: Source,
    safety: SafetyKeys,
    log: LogWriter | None,
    tell: Callable[[Event], None],
    unplaced: Path | None = None,
) -> Stack:
    station = Station(autopilot, link, source, safety, unplaced)
    return Stack(Daemon(station, link, source.measure, log, tell), station)
