"""Navigation as a ROS 2 odometry topic, in ROS's axes."""

from typing import Any

from limphome.arrays import Array
from limphome.daemon.navigation import dds
from limphome.daemon.navigation.frames import swap_ned_and_enu
from limphome.daemon.navigation.keys import NavigationKeys
from limphome_hil.feeds.base import Feed


class Ros2Feed(Feed):
    def __init__(self, keys: NavigationKeys) -> None:
        from cyclonedds.pub import DataWriter

        super().__init__()
        # As a stranger, or Cyclone would hand samples to a reader in this process directly.
        participant, topic = dds.join(keys, as_stranger=True)
        self._writer: Any = DataWriter(participant, topic, dds.QOS)

    def close(self) -> None:
        self._writer = None

    def _publish(self, uptime_s: float, state: Array) -> None:
        values, unknown = swap_ned_and_enu(state).tolist(), [0.0] * 36
        pose = dds.Pose(dds.Point(*values[:3]), dds.Quaternion(*values[4:7], *values[3:4]))
        twist = dds.Twist(dds.Vector3(*values[7:10]), dds.Vector3(*values[10:]))
        header = dds.Header(dds.Time(*divmod(round(uptime_s * 1e9), 10**9)), "odom")
        self._writer.write(
            dds.Odometry(
                header,
                "base_link",
                dds.PoseWithCovariance(pose, unknown),
                dds.TwistWithCovariance(twist, unknown),
            )
        )
