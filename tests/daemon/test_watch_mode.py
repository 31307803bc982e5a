"""Watch mode from MAVLink alone, over loopback, on a clock of the test's own."""

from contextlib import closing

import pytest
from station_kit import scenario_of

from limphome.daemon.loop import Daemon
from limphome.daemon.navigation.mavlink import MavlinkSource
from limphome.daemon.navigation.mavlink_frames import Deframer, dialect
from limphome.daemon.watch import ServoLink, Watcher
from limphome_hil.simulator import Simulator

WORLD = {"model_error": 0.2, "current_mps": [0.06, 0.08, 0]}
TOUR = [
    {"position_m": place, "cruise_speed_mps": 0.5} for place in ([5, 0, 4], [5, 5, 6], [0, 5, 3])
]


def watched(fault, duration_s=20.0, seed=1, meddle=lambda feed, now_s: None):
    """The ground station's texts with their times, and every kind of message that was sent."""
    scenario = scenario_of("bluerov2-heavy", fault=fault, world=WORLD, waypoint=TOUR, seed=seed)
    texts, sent = [], set()
    with (
        Simulator(scenario, watch=True) as simulator,
        closing(MavlinkSource(simulator.navigation, watching=True)) as source,
    ):
        feed = Deframer.feed

        def overheard(data, is_stream):
            found = feed(simulator.feed._frames, data, is_stream)
            sent.update((each.get_type(), getattr(each, "command", None)) for each in found)
            return found

        simulator.feed._frames.feed = overheard
        vehicle = scenario.vehicle
        daemon = Daemon(Watcher(vehicle, source), ServoLink(vehicle, source), source.measure)
        for tick in range(round(duration_s * 80)):
            meddle(simulator.feed, tick / 80)
            simulator.step(tick / 80)
            source.poll(tick / 80)
            if tick % 4 == 0:
                daemon.cycle(tick / 80)
            while simulator.feed.status_texts:
                texts.append((simulator.world.plant.time_s, simulator.feed.status_texts.popleft()))
    return texts, sent


def test_a_dead_thruster_is_named_and_nothing_is_driven():
    texts, sent = watched([{"at_s": 7, "thruster": "rear-left", "kind": "dead"}])
    assert texts[0][1] == "limphome: watching thrusters"
    assert texts[-1][1] == "limphome: rear-left is dead"
    assert all("rear-left" in text and time_s > 7 for time_s, text in texts[1:])
    assert sent == {
        ("HEARTBEAT", None),
        ("STATUSTEXT", None),
        ("COMMAND_LONG", dialect.MAV_CMD_SET_MESSAGE_INTERVAL),
        ("COMMAND_LONG", dialect.MAV_CMD_REQUEST_MESSAGE),
    }


@pytest.mark.parametrize("lost_at_s", [0, 5])
def test_it_is_named_without_a_dvl_too(lost_at_s):
    def lose_position(feed, now_s):
        feed.has_position = now_s < lost_at_s

    fault = [{"at_s": 10, "thruster": "front-left", "kind": "dead"}]
    texts = [text for _, text in watched(fault, 14, meddle=lose_position)[0]]
    assert texts[-1] == "limphome: front-left is dead"
    assert all("front-left" in text for text in texts if " is " in text)


def test_slow_servo_reports_pause_it_and_blame_nothing():
    def slow_down(feed, now_s):
        if 6 < now_s < 11:
            feed.periods_s[dialect.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW] = 0.5

    texts = [text for _, text in watched([], meddle=slow_down)[0]]
    assert set(texts) == {"limphome: watching thrusters", "limphome: paused"}
    assert texts[-1] == "limphome: watching thrusters"


@pytest.mark.slow
@pytest.mark.parametrize("has_dvl", [True, False])
@pytest.mark.parametrize("at", range(8))
def test_each_thruster_is_named(at, has_dvl):
    def meddle(feed, now_s):
        feed.has_position = has_dvl

    name = scenario_of("bluerov2-heavy").vehicle.thruster_names[at]
    texts, _ = watched([{"at_s": 10, "thruster": name, "kind": "dead"}], 30.0, at, meddle)
    print(name, has_dvl, texts)
    assert f"limphome: {name} is dead" in [text for _, text in texts]
    assert all(f" {name} " in text for _, text in texts[1:])
