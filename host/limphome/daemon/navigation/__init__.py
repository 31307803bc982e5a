"""Where navigation comes from: MAVLink, ROS 2 or a JSON datagram."""

from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.source import EARTH_GRAVITY_MPS2, Source


def open_source(keys: NavigationKeys, gravity_mps2: float = EARTH_GRAVITY_MPS2) -> Source:
    if keys.source == "mavlink":
        from limphome.daemon.navigation.mavlink import MavlinkSource

        return MavlinkSource(keys, gravity_mps2=gravity_mps2)
    if keys.source == "ros2":
        from limphome.daemon.navigation.ros2 import Ros2Source

        return Ros2Source(keys, gravity_mps2)
    from limphome.daemon.navigation.datagram import DatagramSource

    return DatagramSource(keys, gravity_mps2)
