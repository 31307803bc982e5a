"""Reads the BIN log that ArduSub writes on board."""

import math
import struct
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from pymavlink.DFReader import DFReader_binary

from limphome.errors import InputError
from limphome.logs.ardusub import OUTPUTS, Streams

_WANTED = {"PARM", "RCOU", "RCO2", "IMU", "EV", "XKF1", "XKF4", "NKF1", "NKF4"}
_RCOU_OUTPUTS = 14
_ARMED, _DISARMED = 10, 11  # the Id of an EV message


def read_dataflash(path: Path) -> Streams:
    collector = _Collector()
    try:
        # pymavlink prints what it thinks of damage, and standard output is for results.
        with redirect_stdout(sys.stderr), DFReader_binary(str(path), zero_time_base=True) as log:
            while (message := log.recv_match(type=_WANTED, strict=True)) is not None:
                collector.take(message)
    except (struct.error, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"is damaged, or not from ArduSub 3.5 or later ({error}). Download it again."
        ) from None
    return collector.streams


class _Collector:
    def __init__(self) -> None:
        self.streams = Streams()
        self._filter: str | None = None  # XKF or NKF, as both may run
        self._core = 0
        self._upper_us = (0.0,) * (OUTPUTS - _RCOU_OUTPUTS)

    def take(self, m: Any) -> None:
        streams, kind, time_s = self.streams, m.get_type(), m.TimeUS / 1e6
        if kind == "PARM":
            streams.parameters[m.Name] = m.Value
        elif kind == "RCOU":
            pulses_us = (getattr(m, f"C{n}", 0) for n in range(1, _RCOU_OUTPUTS + 1))
            streams.pulses_us.append((time_s, *pulses_us, *self._upper_us))
        elif kind == "RCO2":
            self._upper_us = m.C15, m.C16
        elif kind == "IMU":
            if getattr(m, "I", 0) == 0:
                streams.rates_rps.append((time_s, m.GyrX, m.GyrY, m.GyrZ))
                streams.imu.append((time_s, m.GyrX, m.GyrY, m.GyrZ, m.AccX, m.AccY, m.AccZ))
        elif kind == "EV":
            if m.Id in (_ARMED, _DISARMED):
                if not streams.armed:  # an event is a change, so it tells what was before
                    streams.armed.append((time_s, m.Id != _ARMED))
                streams.armed.append((time_s, m.Id == _ARMED))
        elif self._is_primary(kind, m):
            if kind.endswith("4"):
                streams.filter_flags.append((time_s, m.SS))
            else:
                streams.euler_rad.append((time_s, *map(math.radians, (m.Roll, m.Pitch, m.Yaw))))
                streams.position_and_velocity_ned.append(
                    (time_s, m.PN, m.PE, m.PD, m.VN, m.VE, m.VD)
                )

    def _is_primary(self, kind: str, m: Any) -> bool:
        if self._filter is None:
            chosen = {2: "NKF", 3: "XKF"}.get(int(self.streams.parameters.get("AHRS_EKF_TYPE", 0)))
            self._filter = chosen or kind[:3]
        if kind[:3] != self._filter:
            return False
        if kind.endswith("4"):
            self._core = max(getattr(m, "PI", 0), 0)
        return bool(getattr(m, "C", self._core) == self._core)
