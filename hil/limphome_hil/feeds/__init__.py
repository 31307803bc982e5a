"""The simulator's navigation, sent over loopback as a vehicle would send it."""

import os
import socket

from limphome.daemon.navigation.keys import LOOPBACK, NavigationKeys
from limphome.daemon.navigation.transport import open_transport
from limphome.errors import find_name
from limphome_hil.feeds.base import Feed

FEED_NAMES = ("mavlink", "px4", "ros2", "json")
_BENCH_DOMAIN = 87  # with a topic of its own, so that no real robot takes it for its odometry


def open_feed(name: str) -> tuple[Feed, NavigationKeys]:
    """A feed, and the `[navigation]` table with which a daemon hears it."""
    name = FEED_NAMES[find_name(name, FEED_NAMES, "navigation")]
    if name == "ros2":
        from limphome_hil.feeds.ros2 import Ros2Feed

        space = f"/limphome_bench_{os.getpid()}"
        keys = NavigationKeys(
            source="ros2", topic=f"{space}/odom", imu_topic=f"{space}/imu", domain=_BENCH_DOMAIN
        )
        return Ros2Feed(keys), keys
    address = f"udpin:{LOOPBACK}:{_free_port()}"
    keys = NavigationKeys(source="json" if name == "json" else "mavlink", address=address)
    transport = open_transport(keys.endpoint._replace(kind="udpout"))
    if name == "json":
        from limphome_hil.feeds.datagram import DatagramFeed

        return DatagramFeed(transport), keys
    from limphome_hil.feeds.mavlink import MavlinkFeed

    return MavlinkFeed(transport, is_px4=name == "px4"), keys


def _free_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
