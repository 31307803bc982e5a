"""Navigation from a ROS 2 `nav_msgs/Odometry` topic, and a `sensor_msgs/Imu` beside it."""

import math
from typing import Any

from limphome.daemon.navigation import dds
from limphome.daemon.navigation.frames import checked_state, swap_down_and_up
from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.source import Source
from limphome.errors import InputError


class Ros2Source(Source):
    def __init__(self, keys: NavigationKeys, gravity_mps2: float) -> None:
        from cyclonedds.sub import DataReader

        super().__init__(keys, gravity_mps2)
        participant, topic, imu_topic = dds.join(keys)
        self._reader: Any = DataReader(participant, topic, dds.QOS)
        self._imu_reader: Any = imu_topic and DataReader(participant, imu_topic, dds.IMU_QOS)

    def close(self) -> None:
        self._reader = self._imu_reader = None  # entities are deleted with their last reference

    def _advice(self, now_s: float) -> str:
        return "Check the topic and domain; for another computer, set navigation.interface."

    def _read_one(self, now_s: float) -> bool:
        had_imu = self._imu_reader is not None and self._read_imu(now_s)
        try:
            taken = self._reader.take()
        except Exception as error:  # the decoder has no error class of its own
            raise InputError(f"a message cannot be decoded: {error}") from None
        if taken and isinstance(taken[0], dds.Odometry):  # else news that a publisher left
            self._read(taken[0], now_s)
        return had_imu or bool(taken)

    def _read_imu(self, now_s: float) -> bool:
        try:
            taken = self._imu_reader.take()
        except Exception as error:
            self.imu.reject(f"a message cannot be decoded: {error}")
            return True
        if not (taken and isinstance(told := taken[0], dds.Imu)):
            return bool(taken)
        if -1 in (told.angular_velocity_covariance[0], told.linear_acceleration_covariance[0]):
            self.imu.reject("it says that it lacks a gyro or an accelerometer, and both are needed")
            return True
        gyro, accel = told.angular_velocity, told.linear_acceleration
        values = [gyro.x, gyro.y, gyro.z, accel.x, accel.y, accel.z]
        if self.keys.world_frame == "enu" and not told.header.frame_id.endswith("_ned"):
            values = swap_down_and_up(values)
        self.imu.offer(now_s, _stamp_s(told.header), values)
        return True

    def _read(self, told: dds.Odometry, now_s: float) -> None:
        keys, frame_id = self.keys, told.header.frame_id
        if frame_id.endswith("_ned") and keys.frame is None:
            raise InputError(f'its frame is named {frame_id!r}. Set navigation.frame = "ned"')
        place, turn = told.pose.pose.position, told.pose.pose.orientation
        linear, angular = told.twist.twist.linear, told.twist.twist.angular
        if not math.isfinite(place.x + place.y + place.z):
            raise InputError("its position is not a number")
        state = checked_state(
            (place.x, place.y, place.z),
            (turn.w, turn.x, turn.y, turn.z),
            (linear.x, linear.y, linear.z),
            (angular.x, angular.y, angular.z),
            keys.world_frame == "enu",
            keys.velocity_frame == "world",
        )
        self._offer(now_s, _stamp_s(told.header), state)


def _stamp_s(header: dds.Header) -> float | None:
    return header.stamp.sec + header.stamp.nanosec / 1e9 or None
