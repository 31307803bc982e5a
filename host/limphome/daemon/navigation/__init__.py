"""Where navigation comes from: MAVLink, ROS 2 or a JSON datagram."""

from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.source import Source


def open_source(keys: NavigationKeys) -> Source:
    if keys.source == "mavlink":
        from limphome.daemon.navigation.mavlink import MavlinkSource

        return MavlinkSource(keys)
    if keys.source == "ros2":
        from limphome.daemon.navigation.ros2 import Ros2Source

        return Ros2Source(keys)
    from limphome.daemon.navigation.datagram import DatagramSource

    return DatagramSource(keys)
