"""Navigation from a ROS 2 `nav_msgs/Odometry` topic."""

import math
from typing import Any

from limphome.daemon.navigation import dds
from limphome.daemon.navigation.frames import checked_state
from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.source import Source
from limphome.errors import InputError


class Ros2Source(Source):
    def __init__(self, keys: NavigationKeys) -> None:
        from cyclonedds.sub import DataReader

        super().__init__(keys)
        participant, topic = dds.join(keys)
        self._reader: Any = DataReader(participant, topic, dds.QOS)

    def close(self) -> None:
        self._reader = None  # its entities are deleted with their last reference

    def _advice(self, now_s: float) -> str:
        return "Check the topic and domain; for another computer, set navigation.interface."

    def _read_one(self, now_s: float) -> bool:
        try:
            taken = self._reader.take()
        except Exception as error:  # the decoder has no error class of its own
            raise InputError(f"a message cannot be decoded: {error}") from None
        if taken and isinstance(taken[0], dds.Odometry):  # else news that a publisher left
            self._read(taken[0], now_s)
        return bool(taken)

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
        stamp_s = told.header.stamp.sec + told.header.stamp.nanosec / 1e9
        self._offer(now_s, stamp_s or None, state)
