"""The IMU through each source, and the check that it is in the body's axes and in SI."""

import json
import math
import socket
from contextlib import ExitStack, closing

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from rehearsal_kit import wait_for
from scipy.spatial.transform import Rotation

from limphome.daemon.checks.imu import Trust
from limphome.daemon.navigation import dds, open_source
from limphome.daemon.navigation.imu import ImuIntake
from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.mavlink import MavlinkSource
from limphome.daemon.navigation.mavlink_frames import Deframer
from limphome.daemon.navigation.mavlink_imu import ImuRequests, imu_reading
from limphome.estimation.measurements import ImuSample, Measurements, NavSample
from limphome.model.state import make_state
from limphome_hil.feeds import FEED_NAMES, open_feed

LEVEL = {"position_m": [1, 2, 3], "attitude_deg": [0, 0, 90]}


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def pose(time_s, swing):
    """Rocking, weaving and surging, each at its own pace."""
    angles = swing * np.array([0.15, 0.1, 0.4]) * np.sin(np.array([1.9, 1.3, 0.9]) * time_s)
    return swing * np.array([0.5, 0.3, 0.1]) * np.sin(np.array([1.1, 1.5, 0.8]) * time_s), angles


def truth(time_s, swing=1.0, gravity_mps2=9.81):
    """A state and the IMU's six values, by differences of the pose."""
    step_s = 1e-3
    places, angles = zip(*(pose(time_s + n * step_s, swing) for n in (-1, 0, 1)), strict=True)
    before, now, after = (Rotation.from_euler("xyz", each) for each in angles)
    rates = (before.inv() * after).as_rotvec() / (2 * step_s)
    velocity = now.inv().apply((places[2] - places[0]) / (2 * step_s))
    force = (places[2] - 2 * places[1] + places[0]) / step_s**2 - (0, 0, gravity_mps2)
    state = make_state(places[1], angles[1], (*velocity, *rates))
    return state, np.r_[rates, now.inv().apply(force)]


def dive(bend, swing=1.0, lag_s=0.3, gravity_mps2=9.81, duration_s=14):
    """With a gyro bias of 3°/s and late navigation. Returns the intake and what it passed on."""
    intake, random, passed = ImuIntake(gravity_mps2), np.random.default_rng(1), []
    for tick in range(25 * duration_s):
        time_s = tick / 25
        values = truth(time_s, swing, gravity_mps2)[1] + random.normal(0, 0.01, 6)
        intake.offer(time_s, time_s + 50, bend(values + np.radians([3, -3, 3, 0, 0, 0])).tolist())
        if tick % 3 == 0:
            passed += intake.take([NavSample(time_s, truth(time_s - lag_s, swing)[0])])
    return intake, passed


def turned(axis, degrees):
    turn = Rotation.from_euler(axis, degrees, degrees=True)
    return lambda values: turn.apply(values.reshape(2, 3)).ravel()


@pytest.mark.parametrize("lag_s", [0.0, 0.5])
@pytest.mark.parametrize("gravity_mps2", [9.81, 0.0])
def test_a_sound_imu_is_borne_out(lag_s, gravity_mps2):
    intake, passed = dive(turned("z", 5), lag_s=lag_s, gravity_mps2=gravity_mps2)
    assert (intake.check.trust, intake.rejected) == (Trust.BORNE_OUT, 0)
    assert passed[0].time_s < 1.0


@pytest.mark.parametrize(
    ("bend", "words"),
    [
        (turned("x", 180), "navigation.frame"),
        (turned("y", 30), "gravity 30°"),
        (lambda values: values / [1, 1, 1, 9.81, 9.81, 9.81], "reads 1 m/s²"),
        (lambda values: values + np.array([0, 0, 0, 0, 0, 9.81]), "gravity left in"),
        (lambda values: values * [57.3, 57.3, 57.3, 1, 1, 1], "units"),
    ],
)
def test_what_shows_at_rest_is_never_passed_on(bend, words):
    intake, passed = dive(bend, swing=0.0, duration_s=6)
    assert passed == []
    assert words in intake.check.mistake


@pytest.mark.parametrize(
    ("bend", "words"),
    [
        (turned("z", 90), "turned about"),
        (turned("z", 180), "turned about"),
        (turned("z", -45), "turned about"),
        (lambda values: values * [1, 1, -1, 1, 1, 1], ""),
        (lambda values: values / [57.3, 57.3, 57.3, 1, 1, 1], "units"),
    ],
)
def test_what_shows_in_motion_ends_its_use(bend, words):
    intake, passed = dive(bend)
    assert intake.check.trust is Trust.REFUSED
    assert words in intake.check.mistake
    assert all(sample.time_s < 12 for sample in passed)


def test_junk_and_a_frozen_sensor_are_dropped_and_a_flood_is_bounded():
    intake, _ = dive(lambda values: values, swing=0.0, duration_s=1)
    for junk in (math.nan, math.inf, 1e6):
        intake.offer(1.0, None, [0, 0, junk, 0, 0, -9.8])
    assert (len(intake.take([])), intake.rejected) == (0, 3)
    for tick in range(100):
        intake.offer(1 + tick / 100, None, [0, 0, 0, 0, 0, -9.8])
    assert len(intake.take([])) == 10
    for tick in range(1000):
        intake.offer(2 + tick / 1000, None, [0, 0, tick / 1000, 0, 0, -9.8])
    flood = intake.take([])
    assert (len(flood), flood[-1].gyro_rps[2]) == (64, 0.999)
    for rate in (0.1, 0.2, 0.6):
        intake.offer(4.0, None, [0, 0, rate, 0, 0, -9.8])
    assert [each.gyro_rps[2] for each in intake.take([])] == [pytest.approx(0.3)]


class Pair:
    def __init__(self, stack, name):
        self.feed, keys = open_feed(name)
        stack.callback(self.feed.close)
        self.source, self.now_s = stack.enter_context(closing(open_source(keys))), 0.0

    def run(self, duration_s, bend=lambda values: values):
        heard = []
        for _ in range(round(duration_s / 0.1)):
            for _ in range(5):
                self.now_s += 0.02
                state, values = truth(self.now_s)
                imu = [ImuSample(self.now_s, *np.split(bend(values), 2))] if bend else []
                self.feed.send(self.now_s, Measurements([], imu))
                self.source.poll(self.now_s)
            self.feed.send(self.now_s, Measurements([NavSample(self.now_s, state)]))
            heard += self.source.measure(self.now_s).imu
        return heard


@pytest.mark.parametrize("name", FEED_NAMES)
def test_every_sample_arrives_in_our_axes_and_units(stack, name):
    pair = Pair(stack, name)
    wait_for(lambda: pair.run(0.5), "the IMU")
    heard = pair.run(2.0)
    assert len(heard) == pytest.approx(100, abs=8)
    for time_s, gyro_rps, accel_mps2 in heard:
        assert np.r_[gyro_rps, accel_mps2] == pytest.approx(truth(time_s)[1], abs=0.03)


@pytest.mark.parametrize("name", ["mavlink", "px4", "json"])
def test_no_imu_is_no_news(stack, name):
    pair = Pair(stack, name)
    assert pair.run(12.0, bend=None) == []
    assert (pair.source.problem(pair.now_s), pair.source.rejected) == ("", 0)
    assert not pair.source.events


def test_a_wrong_imu_is_told_once_and_navigation_goes_on(stack):
    pair = Pair(stack, "json")
    assert pair.run(12.0, turned("x", 180)) == []
    assert ["The IMU is not used" in event.text for event in pair.source.events] == [True]
    assert pair.source.problem(pair.now_s) == ""


def test_mavlink_units_are_those_of_the_definitions():
    codec = mavlink.MAVLink(None)
    for message in (
        codec.raw_imu_encode(2_000_000, 0, 500, -1000, 250, 0, 0, 0, 0, 0),
        codec.scaled_imu_encode(2000, 0, 500, -1000, 250, 0, 0, 0, 0, 0),
        codec.highres_imu_encode(2_000_000, 0, 4.903325, -9.80665, 0.25, 0, 0, *[0] * 8),
    ):
        assert imu_reading(message) == (2.0, pytest.approx([0.25, 0, 0, 0, 4.903325, -9.80665]))


def test_a_rate_that_does_not_come_is_halved_and_then_left():
    requests = ImuRequests(NavigationKeys(), "RAW_IMU")
    assert [requests.rate_to_ask_hz(2.0) for _ in range(7)] == [50, 50, 25, 25, 0, 0, 0]
    assert [requests.rate_to_ask_hz(heard) for heard in (25, 25, 2, 25)] == [0, 0, 25, 0]
    slow = ImuRequests(NavigationKeys(address="/dev/ttyS9", baud=57600), "HIGHRES_IMU")
    assert slow.rate_to_ask_hz(0.0) * 75 * 10 == pytest.approx(57600 / 4)
    assert ImuRequests(NavigationKeys(imu_rate_hz=0), "RAW_IMU").rate_to_ask_hz(0.0) == 0


def test_json_follows_the_frame_and_junk_costs_no_navigation(stack):
    feed, keys = open_feed("json")
    feed.close()
    source = stack.enter_context(closing(open_source(keys.model_copy(update={"frame": "enu"}))))
    sender = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))

    def send(now_s, told):
        sender.sendto(json.dumps(told).encode(), keys.endpoint[1:])
        return source.measure(now_s)

    for tick in range(8):
        measured = send(tick / 10, LEVEL | {"gyro_dps": [1, 2, 3], "accel_mps2": [0.1, 0.2, 9.8]})
    assert np.degrees(measured.imu[0].gyro_rps) == pytest.approx([1, -2, -3])
    assert measured.imu[0].accel_mps2 == pytest.approx([0.1, -0.2, -9.8])
    for junk in ({"gyro_dps": [0, 0, 0]}, {"gyro_dps": "x", "accel_mps2": [math.nan] * 3}):
        assert tuple(map(len, send(1.0, LEVEL | junk))) == (1, 0)
    assert tuple(map(len, send(1.0, LEVEL | {"gyro_dps": None, "accel_mps2": None}))) == (1, 0)
    assert (source.rejected, source.imu.rejected) == (0, 2)


def test_ros_marks_a_part_that_it_lacks(stack):
    pair = Pair(stack, "ros2")
    known, absent, zero = [0.0] * 9, [-1.0] + [0.0] * 8, dds.Vector3(0.0, 0.0, 0.0)
    header, attitude = dds.Header(dds.Time(0, 0), "imu_link"), dds.Quaternion(0.0, 0.0, 0.0, 1.0)

    def refused():
        pair.feed._imu_writer.write(dds.Imu(header, attitude, known, zero, known, zero, absent))
        pair.source.poll(1.0)
        return pair.source.imu.rejection

    assert "both are needed" in wait_for(refused, "a message")
    assert pair.source.imu.arrivals.rate_hz(1.0) == 0


@pytest.mark.parametrize("name", ["small", "dive-no-dvl"])
def test_the_imu_of_a_real_ardusub_is_trusted(stack, shared, name):
    deframer, data = Deframer(), (shared / f"data/ardusub/{name}.tlog").read_bytes()[:500_000]
    found = [each for at in range(0, len(data), 500) for each in deframer.feed(data[at : at + 500])]
    feed, keys = open_feed("mavlink")
    feed.close()
    source = stack.enter_context(closing(MavlinkSource(keys, watching=True)))
    sender, now_s, heard = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)), 0.0, []
    for message in (each for each in found if each.get_srcComponent() == 1):
        now_s = max(now_s, getattr(message, "time_boot_ms", 0) / 1e3)
        sender.sendto(message.get_msgbuf(), keys.endpoint[1:])
        heard += source.measure(now_s).imu
    assert source.imu.check.mistake == ""
    assert len(heard) > 0.8 * sum(each.get_type() == "RAW_IMU" for each in found) > 20
    assert np.median([each.accel_mps2[2] for each in heard]) == pytest.approx(-9.8, abs=0.3)
