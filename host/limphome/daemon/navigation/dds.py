"""ROS 2's odometry and IMU messages on Cyclone DDS, with no ROS installed."""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from limphome.daemon.navigation.keys import LOOPBACK, NavigationKeys
from limphome.errors import InputError

try:
    from cyclonedds.core import DDSException, Policy, Qos
    from cyclonedds.domain import Domain, DomainParticipant
    from cyclonedds.idl import IdlStruct, types
    from cyclonedds.topic import Topic
except ImportError:
    raise InputError(
        "ROS 2 navigation needs Cyclone DDS. Install it: pip install 'limphome[ros2]'"
    ) from None

if TYPE_CHECKING:
    _Covariance = list[float]
    _Covariance3 = list[float]
else:
    _Covariance = types.array[types.float64, 36]
    _Covariance3 = types.array[types.float64, 9]


@dataclass
class Time(IdlStruct, typename="builtin_interfaces::msg::dds_::Time_"):
    sec: types.int32
    nanosec: types.uint32


@dataclass
class Header(IdlStruct, typename="std_msgs::msg::dds_::Header_"):
    stamp: Time
    frame_id: str


@dataclass
class Point(IdlStruct, typename="geometry_msgs::msg::dds_::Point_"):
    x: types.float64
    y: types.float64
    z: types.float64


@dataclass
class Vector3(IdlStruct, typename="geometry_msgs::msg::dds_::Vector3_"):
    x: types.float64
    y: types.float64
    z: types.float64


@dataclass
class Quaternion(IdlStruct, typename="geometry_msgs::msg::dds_::Quaternion_"):
    x: types.float64
    y: types.float64
    z: types.float64
    w: types.float64


@dataclass
class Pose(IdlStruct, typename="geometry_msgs::msg::dds_::Pose_"):
    position: Point
    orientation: Quaternion


@dataclass
class Twist(IdlStruct, typename="geometry_msgs::msg::dds_::Twist_"):
    linear: Vector3
    angular: Vector3


@dataclass
class PoseWithCovariance(IdlStruct, typename="geometry_msgs::msg::dds_::PoseWithCovariance_"):
    pose: Pose
    covariance: _Covariance


@dataclass
class TwistWithCovariance(IdlStruct, typename="geometry_msgs::msg::dds_::TwistWithCovariance_"):
    twist: Twist
    covariance: _Covariance


@dataclass
class Odometry(IdlStruct, typename="nav_msgs::msg::dds_::Odometry_"):
    header: Header
    child_frame_id: str
    pose: PoseWithCovariance
    twist: TwistWithCovariance


@dataclass
class Imu(IdlStruct, typename="sensor_msgs::msg::dds_::Imu_"):
    header: Header
    orientation: Quaternion
    orientation_covariance: _Covariance3
    angular_velocity: Vector3
    angular_velocity_covariance: _Covariance3
    linear_acceleration: Vector3
    linear_acceleration_covariance: _Covariance3


# A best-effort reader hears both kinds of publisher; a reliable one misses sensors'.
QOS = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(4))
IMU_QOS = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(32))

_STRANGERS = 1000
_domains: dict[int, tuple[str, Any]] = {}  # a process may set each up once


def join(keys: NavigationKeys, as_stranger: bool = False) -> tuple[Any, Any, Any]:
    """A participant, the odometry topic, and the IMU's if there is one. A stranger is reached only
    through the network."""
    settings, number = _settings(keys), keys.domain + _STRANGERS * as_stranger
    try:
        before = set(udp_sockets())
        if number not in _domains:
            _domains[number] = settings, Domain(number, settings)
        if _domains[number][0] != settings:
            raise InputError(f"this process has joined domain {keys.domain} in another way.")
        participant = DomainParticipant(number)
        # Cyclone binds to every address, whichever interface it is told to use.
        for descriptor in set(udp_sockets()) - before if keys.interface == "lo" else ():
            with socket.socket(fileno=os.dup(descriptor)) as opened:
                opened.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        odometry, imu = (
            Topic(participant, f"rt/{name.lstrip('/')}", kind) if name else None
            for name, kind in ((keys.topic, Odometry), (keys.imu_topic, Imu))
        )
        return participant, odometry, imu
    except (DDSException, OSError) as error:
        raise InputError(
            f"cannot join DDS domain {keys.domain} on interface {keys.interface}: {error}. "
            "Check navigation.interface."
        ) from None


def _settings(keys: NavigationKeys) -> str:
    is_local = keys.interface == "lo"
    peers = "".join(f'<Peer address="{peer}"/>' for peer in [LOOPBACK] * is_local + [*keys.peers])
    return (
        "<CycloneDDS><Domain><General>"
        f'<Interfaces><NetworkInterface name="{keys.interface}"/></Interfaces>'
        f"<AllowMulticast>{'false' if is_local or keys.peers else 'spdp'}</AllowMulticast>"
        "</General><Discovery><ParticipantIndex>auto</ParticipantIndex>"
        "<MaxAutoParticipantIndex>60</MaxAutoParticipantIndex><SPDPInterval>2s</SPDPInterval>"
        f"<ExternalDomainId>{keys.domain}</ExternalDomainId><Peers>{peers}</Peers></Discovery>"
        # Fast DDS, ROS's default, describes its types in a way that never matches Cyclone's.
        "<Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>"
        "<Tracing><Verbosity>severe</Verbosity><OutputFile>stderr</OutputFile></Tracing>"
        "</Domain></CycloneDDS>"
    )


def udp_sockets() -> Iterator[int]:
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:"):
                with socket.socket(fileno=os.dup(descriptor)) as opened:
                    is_udp = (opened.family, opened.type) == (socket.AF_INET, socket.SOCK_DGRAM)
                if is_udp:
                    yield descriptor
