"""Navigation as JSON datagrams."""

import json

import numpy as np

from limphome.arrays import Array
from limphome.daemon.navigation.transport import Transport
from limphome.model.state import ANGULAR, ATTITUDE, LINEAR, POSITION
from limphome_hil.feeds.base import Feed


class DatagramFeed(Feed):
    def __init__(self, transport: Transport) -> None:
        super().__init__()
        self._transport = transport

    def close(self) -> None:
        self._transport.close()

    def _publish(self, uptime_s: float, state: Array) -> None:
        parts = {
            "position_m": state[POSITION],
            "quaternion_wxyz": state[ATTITUDE],
            "velocity_mps": state[LINEAR],
            "rates_dps": np.degrees(state[ANGULAR]),
        }
        measured = {key: part.tolist() for key, part in parts.items() if np.isfinite(part).all()}
        self._transport.write(json.dumps({"time_s": uptime_s, **measured}).encode())

    def _publish_imu(self, uptime_s: float, values: list[float]) -> None:
        told = {"gyro_dps": np.degrees(values[:3]).tolist(), "accel_mps2": values[3:]}
        self._transport.write(json.dumps({"time_s": uptime_s, **told}).encode())
