"""Navigation as one JSON object in each UDP datagram. docs/navigation.md describes it."""

import math
from typing import Any, Self

import numpy as np
from pydantic import model_validator
from pydantic_core import from_json

from limphome.daemon.navigation.frames import UNMEASURED, checked_state, swap_down_and_up
from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.source import Source
from limphome.daemon.navigation.transport import READ_BYTES, open_transport
from limphome.errors import InputError
from limphome.files import FileTable, Number, Vector3, check_table
from limphome.model.state import quaternion_from_euler


class Datagram(FileTable):
    time_s: Number | None = None
    position_m: Vector3
    attitude_deg: Vector3 | None = None
    quaternion_wxyz: tuple[Number, Number, Number, Number] | None = None
    velocity_mps: Vector3 | None = None
    rates_dps: Vector3 | None = None

    @model_validator(mode="after")
    def _one_attitude(self) -> Self:
        if (self.attitude_deg is None) == (self.quaternion_wxyz is None):
            raise ValueError("give one of attitude_deg and quaternion_wxyz.")
        return self


class ImuDatagram(FileTable):
    time_s: Number | None = None
    gyro_dps: Vector3
    accel_mps2: Vector3


class DatagramSource(Source):
    def __init__(self, keys: NavigationKeys, gravity_mps2: float) -> None:
        super().__init__(keys, gravity_mps2)
        self._transport = open_transport(keys.endpoint)

    def close(self) -> None:
        self._transport.close()

    def _advice(self, now_s: float) -> str:
        return "Start the program that sends it, and check its port."

    def _read_one(self, now_s: float) -> bool:
        data = self._transport.read()
        if data is None:
            return False
        if len(data) >= READ_BYTES:
            raise InputError(f"a datagram is past the limit of {READ_BYTES - 1} bytes")
        try:
            content = from_json(data)
        except ValueError as error:
            raise InputError(f"a datagram is not JSON: {error}") from None
        if not isinstance(content, dict):
            raise InputError("a datagram is not a JSON object")
        imu = {key: content.pop(key) for key in ("gyro_dps", "accel_mps2") if key in content}
        if any(value is not None for value in imu.values()):
            self._read_imu(imu | {"time_s": content.get("time_s")}, now_s)
        if not imu or content.keys() - {"time_s"}:
            self._read_state(check_table(content, Datagram), now_s)
        return True

    def _read_imu(self, content: dict[str, Any], now_s: float) -> None:
        try:
            told = check_table(content, ImuDatagram)
        except InputError as error:
            self.imu.reject(str(error))
            return
        values = [*map(math.radians, told.gyro_dps), *told.accel_mps2]
        is_enu = self.keys.world_frame == "enu"
        self.imu.offer(now_s, told.time_s, swap_down_and_up(values) if is_enu else values)

    def _read_state(self, told: Datagram, now_s: float) -> None:
        state = checked_state(
            told.position_m,
            told.quaternion_wxyz
            or quaternion_from_euler(np.radians(told.attitude_deg or ())).tolist(),
            told.velocity_mps or UNMEASURED,
            [math.radians(rate) for rate in told.rates_dps or UNMEASURED],
            self.keys.world_frame == "enu",
            self.keys.velocity_frame == "world",
        )
        self._offer(now_s, told.time_s, state)
