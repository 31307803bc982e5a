"""Navigation as ROS 2 odometry and IMU topics, in ROS's axes."""

from typing import Any

from limphome.arrays import Array
from limphome.daemon.navigation import dds
from limphome.daemon.navigation.frames import swap_down_and_up, swap_ned_and_enu
from limphome.daemon.navigation.keys import NavigationKeys
from limphome_hil.feeds.base import Feed


class Ros2Feed(Feed):
    def __init__(self, keys: NavigationKeys) -> None:
        from cyclonedds.pub import DataWriter

        super().__init__()
        # As a stranger, or Cyclone would hand samples to a reader in this process directly.
        participant, topic, imu_topic = dds.join(keys, as_stranger=True)
        self._writer: Any = DataWriter(participant, topic, dds.QOS)
        self._imu_writer: Any = imu_topic and DataWriter(participant, imu_topic, dds.IMU_QOS)

    def close(self) -> None:
        self._writer = self._imu_writer = None

    def _publish(self, uptime_s: float, state: Array) -> None:
        values, unknown = swap_ned_and_enu(state).tolist(), [0.0] * 36
        pose = dds.Pose(dds.Point(*values[:3]), dds.Quaternion(*values[4:7], *values[3:4]))
        twist = dds.Twist(dds.Vector3(*values[7:10]), dds.Vector3(*values[10:]))
        self._writer.write(
            dds.Odometry(
                _header(uptime_s, "odom"),
                "base_link",
                dds.PoseWithCovariance(pose, unknown),
                dds.TwistWithCovariance(twist, unknown),
            )
        )

    def _publish_imu(self, uptime_s: float, values: list[float]) -> None:
        if self._imu_writer is not None:
            values, unknown, absent = swap_down_and_up(values), [0.0] * 9, [-1.0] + [0.0] * 8
            self._imu_writer.write(
                dds.Imu(
                    _header(uptime_s, "imu_link"), dds.Quaternion(0.0, 0.0, 0.0, 1.0), absent,
                    dds.Vector3(*values[:3]), unknown, dds.Vector3(*values[3:]), unknown,
                )
            )  # fmt: skip


def _header(uptime_s: float, frame_id: str) -> dds.Header:
    return dds.Header(dds.Time(*divmod(round(uptime_s * 1e9), 10**9)), frame_id)
