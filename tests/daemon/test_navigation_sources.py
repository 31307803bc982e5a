"""Each source against messages made here from the formats' own definitions, on loopback."""

import json
import math
import os
import random
import socket
import tty
from contextlib import ExitStack, closing, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v10 import ardupilotmega as mavlink1
from pymavlink.dialects.v20 import ardupilotmega as mavlink2
from rehearsal_kit import wait_for

from limphome import InputError
from limphome.daemon.navigation import open_source
from limphome.daemon.navigation.clock import SourceClock
from limphome.daemon.navigation.frames import swap_ned_and_enu
from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.mavlink_frames import Deframer
from limphome.estimation.measurements import Measurements, NavSample
from limphome.files import check_table
from limphome.model.state import euler_from_quaternion, make_state
from limphome_hil.feeds import FEED_NAMES, open_feed
from limphome_hil.feeds.mavlink import MavlinkFeed

STATE = make_state((3, -4, 5), (0.1, -0.2, 2.0), (0.5, -0.1, 0.2, 0.01, 0.02, -0.03))
GOOD = {"position_m": [1, 2, 3], "attitude_deg": [0, 0, 90]}


class Pair:
    """A feed and its source, on a clock of their own."""

    def __init__(self, feed, source):
        self.feed, self.source, self.now_s = feed, source, 0.0

    def run(self, duration_s):
        heard = []
        for _ in range(round(duration_s / 0.1)):
            self.now_s += 0.1
            self.feed.send(self.now_s, Measurements([NavSample(self.now_s, STATE)]))
            for _ in range(4):
                self.source.poll(self.now_s)
            heard += self.source.measure(self.now_s).nav
        return heard

    def heard(self):
        return wait_for(lambda: self.run(0.1), "a sample")[-1]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def pair_of(stack, name):
    feed, keys = open_feed(name)
    stack.callback(feed.close)
    return Pair(feed, stack.enter_context(closing(open_source(keys))))


def listening(stack, name, **keys):
    """A source, and a function that sends it datagrams and returns what it makes of them."""
    feed, usual = open_feed(name)
    feed.close()
    source = stack.enter_context(closing(open_source(usual.model_copy(update=keys))))
    sender = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))

    def send(*datagrams):
        for data in datagrams:
            sender.sendto(data, usual.endpoint[1:])
            source.poll(1.0)
        return source.measure(1.0).nav

    return source, send


@pytest.mark.parametrize("name", FEED_NAMES)
def test_the_state_arrives_whole_and_again_after_a_reboot(stack, name):
    pair = pair_of(stack, name)
    assert pair.heard().state == pytest.approx(STATE, abs=1e-5)
    pair.feed.reboot(pair.now_s + 6.0)
    pair.run(5.0)
    assert "No navigation" in pair.source.problem(pair.now_s)
    assert pair.heard().time_s == pytest.approx(pair.now_s, abs=0.3)
    assert pair.source.clock.restarts == 1


def test_s4_the_rate_is_requested_measured_and_requested_again(stack):
    pair = pair_of(stack, "mavlink")
    pair.run(5.0)
    assert pair.feed.periods_s[mavlink2.MAVLINK_MSG_ID_LOCAL_POSITION_NED] == pytest.approx(0.1)
    assert pair.source.arrivals.rate_hz(pair.now_s) == pytest.approx(10, abs=1)
    pair.feed.periods_s[mavlink2.MAVLINK_MSG_ID_LOCAL_POSITION_NED] = 0.5  # as a station might
    pair.run(7.0)
    assert pair.source.arrivals.rate_hz(pair.now_s) == pytest.approx(10, abs=1)
    assert "LOCAL_POSITION_NED: asking for it again" in pair.source.events[-1].text
    assert pair.source.origin[:2] == (44.0, 9.0)


class Descriptor:
    """The autopilot's end of a stream."""

    is_stream = True

    def __init__(self, number):
        self.number = number
        os.set_blocking(number, False)

    def read(self):
        with suppress(OSError):
            return os.read(self.number, 2048)

    def write(self, data):
        with suppress(OSError):
            os.write(self.number, b"\xfd\xfe noise" + data)


def test_mavlink_over_serial(stack):
    master, slave = os.openpty()
    stack.callback(os.close, master)
    stack.callback(os.close, slave)
    tty.setraw(slave)
    source = stack.enter_context(closing(open_source(NavigationKeys(address=os.ttyname(slave)))))
    heard = Pair(MavlinkFeed(Descriptor(master)), source).heard()
    assert heard.state == pytest.approx(STATE, abs=1e-5)


def test_mavlink_over_tcp_calls_again_after_a_hang_up(stack):
    server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    server.setblocking(False)
    keys = NavigationKeys(address=f"tcp:127.0.0.1:{server.getsockname()[1]}")
    pair = Pair(None, stack.enter_context(closing(open_source(keys))))

    def accepted():
        pair.source.poll(pair.now_s)
        with suppress(BlockingIOError):
            return server.accept()[0]

    for _ in range(2):
        with wait_for(accepted, "a call") as connection:
            pair.source.measure(pair.now_s)
            pair.feed = MavlinkFeed(Descriptor(connection.fileno()))
            assert pair.heard().state == pytest.approx(STATE, abs=1e-5)


def frames(dialect=mavlink2, system=1, ekf_flags=0x33F, autopilot=3):
    """Heading east, and moving north at 1 m/s."""
    codec = dialect.MAVLink(None, system, 1)
    return [
        message.pack(codec)
        for message in (
            codec.heartbeat_encode(12, autopilot, 0, 0, 4),
            codec.ekf_status_report_encode(ekf_flags, 0, 0, 0, 0, 0),
            codec.attitude_encode(900, 0, 0, math.pi / 2 - 0.05, 0, 0, 0.5),
            codec.local_position_ned_encode(1000, 1, 2, 3, 1, 0, 0),
        )
    ]


@pytest.mark.parametrize("dialect", [mavlink1, mavlink2])
def test_ardusub_world_velocity_becomes_body_velocity(stack, dialect):
    (sample,) = listening(stack, "mavlink")[1](b"".join(frames(dialect)))
    expected = make_state((1, 2, 3), (0, 0, math.pi / 2), (0, -1, 0, 0, 0, 0.5))
    assert sample.state == pytest.approx(expected, abs=1e-4)


def test_every_position_of_a_cycle_counts(stack):
    codec = mavlink2.MAVLink(None, 1, 1)
    later = codec.local_position_ned_encode(1020, 1.02, 2, 3, 1, 0, 0).pack(codec)
    samples = listening(stack, "mavlink")[1](*frames(), later)
    assert [sample.state[0] for sample in samples] == pytest.approx([1, 1.02])


def test_other_systems_and_lost_positions_are_not_navigation(stack):
    source, send = listening(stack, "mavlink", system_id=1)
    assert send(*frames(system=2), *frames(autopilot=8)) == []
    assert send(*frames(ekf_flags=0x80 | 0x01)) == []
    assert "position is lost" in source.problem(1.0)


def test_a_real_ardusub_log_streams_through(stack, shared):
    deframer, data = Deframer(), (shared / "data/ardusub/small.tlog").read_bytes()[:400_000]
    found = [each for at in range(0, len(data), 500) for each in deframer.feed(data[at : at + 500])]
    source, _ = listening(stack, "mavlink")
    positions = [each for each in found if each.get_type() == "LOCAL_POSITION_NED"]
    heard = []
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        now_s = 0.0
        for message in found:
            now_s = max(
                now_s, getattr(message, "time_boot_ms", 0) / 1e3 * (message.get_srcComponent() == 1)
            )
            sender.sendto(message.get_msgbuf(), source.keys.endpoint[1:])
            heard += source.measure(now_s).nav
    assert len(positions) > 20
    assert len(heard) > 0.9 * len(positions)
    assert heard[-1].state[:3] == pytest.approx([positions[-1].x, positions[-1].y, positions[-1].z])


@given(st.lists(st.binary(max_size=40), min_size=4, max_size=4), st.integers(1, 60))
def test_noise_between_frames_loses_none(noises, piece):
    data = b"".join(b"\xfd" + noise + frame for noise, frame in zip(noises, frames(), strict=True))
    deframer, data = Deframer(), data + bytes(300)
    found = [each for at in range(0, len(data), piece) for each in deframer.feed(data[at:][:piece])]
    assert [bytes(each.get_msgbuf()) for each in found] == frames()


@pytest.mark.parametrize("name", ["mavlink", "json"])
def test_garbage_is_never_a_sample(stack, name):
    source, send = listening(stack, name)
    chance = random.Random(1)
    junk = [chance.randbytes(chance.choice([0, 1, 30, 2000, 60000])) for _ in range(100)]
    assert send(*junk, b"\xfe" * 2000, b"\xfd" * 2000, b"[" * 2000) == []
    assert source.problem(1.0)
    assert len(send(*(frames() if name == "mavlink" else [json.dumps(GOOD).encode()]))) == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"position_m": [math.nan, 0, 0]}, "position_m"),
        ({"position_m": [1e9, 0, 0]}, "no vehicle could have"),
        ({"position_m": ["1", 2, 3]}, "position_m"),
        ({"velocity": [0, 0, 0]}, "velocity_mps"),
        ({"attitude_deg": None}, "one of attitude_deg"),
        ({"attitude_deg": None, "quaternion_wxyz": [0, 0, 0, 0]}, "unit quaternion"),
    ],
)
def test_a_wrong_datagram_is_explained(stack, change, words):
    source, send = listening(stack, "json")
    assert send(json.dumps(GOOD | change).encode()) == []
    assert words in source.problem(1.0)


def test_enu_follows_rep_103(stack):
    """Facing north is a yaw of 90° there; moving to the left and climbing."""
    _, send = listening(stack, "json", frame="enu")
    told = GOOD | {"velocity_mps": [0, 1, 2], "rates_dps": [0, 0, 180 / math.pi]}
    expected = make_state((2, 1, -3), (0, 0, 0), (0, -1, -2, 0, 0, -1))
    assert send(json.dumps(told).encode())[0].state == pytest.approx(expected)
    tilted = swap_ned_and_enu(make_state(euler_rad=(0.1, 0.2, 0.3)))
    assert euler_from_quaternion(tilted[3:7]) == pytest.approx([0.1, -0.2, math.pi / 2 - 0.3])


def test_dds_sockets_are_tied_to_loopback(stack):
    from limphome.daemon.navigation import dds

    pair_of(stack, "ros2")
    devices = []
    for descriptor in dds.udp_sockets():
        with socket.socket(fileno=os.dup(descriptor)) as opened:
            devices.append(opened.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16))
    assert devices
    assert {device.rstrip(b"\0") for device in devices} == {b"lo"}


def test_a_backlog_is_old_and_a_frozen_clock_is_nothing():
    clock = SourceClock()
    assert clock.host_time_s(500.0, 10.0) == 10.0
    assert clock.host_time_s(500.1, 10.6) == pytest.approx(10.1, abs=0.01)
    assert [clock.host_time_s(500.1, 11 + tick) for tick in range(9)] == [None] * 9
    assert [clock.host_time_s(500.2 + tick / 10, 20.0) for tick in range(50)] == [None] * 50


def test_one_wild_stamp_is_no_restart():
    clock = SourceClock()
    for tick in range(30):
        assert clock.host_time_s(tick / 10, tick / 10) is not None
        assert clock.host_time_s(1e9, tick / 10) is None
    assert clock.restarts == 0


@given(st.floats(-5e-4, 5e-4), st.floats(-1e9, 1e9), st.randoms(use_true_random=False))
def test_host_times_rise_and_are_never_in_the_future(drift, offset_s, chance):
    clock, last_s = SourceClock(), -1.0
    for true_s in np.arange(0, 20, 0.1):
        arrived_s = true_s + chance.uniform(0, 0.05)
        time_s = clock.host_time_s(offset_s + true_s * (1 + drift), arrived_s)
        assert max(last_s, true_s - 1e-3) < time_s <= arrived_s + 1e-6
        last_s = time_s


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"address": "14550"}, "udpin:HOST:PORT"),
        ({"source": "ros2", "address": "udpin:127.0.0.1:1"}, "does nothing for source"),
        ({"source": "json", "address": "tcp:127.0.0.1:1"}, "listened for"),
        ({"source": "ros2", "interface": 'lo"/><x'}, "interface"),
    ],
)
def test_wrong_keys_are_explained(keys, words):
    with pytest.raises(InputError, match=words):
        check_table(keys, NavigationKeys)


def test_defaults_stay_on_loopback():
    assert {NavigationKeys(source=s).endpoint.place for s in ("mavlink", "json")} == {"127.0.0.1"}
