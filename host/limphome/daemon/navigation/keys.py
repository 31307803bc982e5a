"""The configuration's `[navigation]` table."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from limphome.files import AnyCase, FileTable, Positive

SourceName = Literal["mavlink", "ros2", "json"]
WorldFrame = Literal["ned", "enu"]

LOOPBACK = "127.0.0.1"
_DEFAULT_ADDRESS = {"mavlink": f"udpin:{LOOPBACK}:14551", "json": f"udpin:{LOOPBACK}:14600"}
_KEYS_OF_SOURCE = {
    "mavlink": ("address", "baud", "system_id", "rate_hz", "imu_rate_hz"),
    "ros2": ("topic", "imu_topic", "domain", "interface", "peers", "frame", "velocity_frame"),
    "json": ("address", "frame", "velocity_frame"),
}
_Host = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]
_Latitude = Annotated[float, Field(strict=True, ge=-90, le=90)]
_Longitude = Annotated[float, Field(strict=True, ge=-180, le=180)]


class Address(NamedTuple):
    kind: str  # udpin, udpout, tcp or serial
    place: str  # a host, or a device
    port: int = 0


def parse_address(text: str) -> Address:
    if text.startswith("/"):
        return Address("serial", text)
    found = re.fullmatch(r"(udpin|udpout|udp|tcp):(?://)?([\w.-]+):(\d+)", text.strip().lower())
    if not found or not 0 < int(found[3]) < 65536:
        raise ValueError(
            f"address: cannot make out {text!r}. Write udpin:HOST:PORT to listen, "
            "udpout:HOST:PORT or tcp:HOST:PORT to call, or a serial device such as /dev/ttyAMA0."
        )
    return Address("udpin" if found[1] == "udp" else found[1], found[2], int(found[3]))


class NavigationKeys(FileTable):
    source: Annotated[SourceName, AnyCase] = "mavlink"
    origin_deg: tuple[_Latitude, _Longitude] | None = None
    address: Annotated[str, Field(min_length=1)] | None = None
    baud: Annotated[int, Field(strict=True, ge=9600, le=4_000_000)] = 115200
    system_id: Annotated[int, Field(strict=True, ge=1, le=255)] | None = None
    rate_hz: Annotated[Positive, Field(ge=2, le=50)] = 10.0
    topic: Annotated[str, Field(pattern=r"^/?[A-Za-z_][A-Za-z0-9_/]*$")] = "/odom"
    imu_rate_hz: Annotated[float, Field(strict=True, ge=0, le=200)] = 50.0
    imu_topic: Annotated[str, Field(pattern=r"^(/?[A-Za-z_][A-Za-z0-9_/]*)?$")] = "/imu/data"
    domain: Annotated[int, Field(strict=True, ge=0, le=232)] = 0
    interface: _Host = "lo"
    peers: tuple[_Host, ...] = ()
    frame: Annotated[WorldFrame, AnyCase] | None = None
    velocity_frame: Annotated[Literal["body", "world"], AnyCase] = "body"

    @model_validator(mode="after")
    def _keys_fit_source(self) -> Self:
        known = {"source", "origin_deg", *_KEYS_OF_SOURCE[self.source]}
        for key in sorted(self.model_fields_set - known):
            raise ValueError(f"{key} does nothing for source {self.source!r}. Remove it.")
        kind = "" if self.source == "ros2" else self.endpoint.kind  # which checks the address
        if self.source == "ros2" and self.topic.lstrip("/") == self.imu_topic.lstrip("/"):
            raise ValueError('imu_topic is the same as topic. Name another, or "" for no IMU.')
        if self.source == "json" and kind != "udpin":
            raise ValueError("address: JSON datagrams are listened for. Write udpin:HOST:PORT.")
        return self

    @property
    def endpoint(self) -> Address:
        return parse_address(self.address or _DEFAULT_ADDRESS[self.source])

    @property
    def world_frame(self) -> WorldFrame:
        return self.frame or ("enu" if self.source == "ros2" else "ned")

    @property
    def label(self) -> str:
        if self.source == "ros2":
            return f"ROS 2 topic {self.topic} in domain {self.domain}"
        name = "MAVLink" if self.source == "mavlink" else "JSON"
        return f"{name} on {self.address or _DEFAULT_ADDRESS[self.source]}"
