"""Sound vehicles in swell and current: level, steady and sparing of thrust."""

import numpy as np
import pytest

from flying import effort, fly, reversals_per_s, said, tilt_deg
from limphome import load_vehicle
from limphome.model.state import euler_from_quaternion
from limphome.planning.pilot import CYCLE_S
from limphome.planning.reversals import Reversals
from vehicles import changed_vehicle

AT_2_M = {"start": {"position_m": [0, 0, 2]}, "waypoint": [{"position_m": [0, 0, 2]}]}
TRIP = {"start": {"position_m": [0, 0, 5]}, "waypoint": [{"position_m": [15, 0, 5]}]}


@pytest.mark.parametrize(
    "world",
    [
        {},
        {"current_mps": [-0.2, 0, 0]},
        pytest.param(
            {"water": "coastal", "tether": False},
            marks=pytest.mark.xfail(
                reason="in noisy water its first test signals tilt it past 20°"
            ),
        ),
    ],
    ids=["still", "head-on", "coastal"],
)
def test_w10_the_bluerov2_stays_level_on_a_level_trip(world):
    _, flown = fly("bluerov2", **TRIP, duration_s=55, world=world | {"model_error": 0.2})
    assert tilt_deg(flown).max() < 20
    assert flown.distance_m[-1] < 0.5


def test_a_hull_whose_roll_is_left_to_buoyancy_stays_level_too():
    rov = load_vehicle("bluerov2")
    thrusters = rov.file.model_dump(mode="json", exclude_unset=True)["thruster"]
    for thruster, ahead_m in zip(thrusters[4:], (0.11, -0.11), strict=True):
        thruster["position_m"] = [ahead_m, 0, 0]
    vehicle = changed_vehicle(rov, thruster=thrusters)
    _, flown = fly(vehicle, **TRIP, duration_s=45, world={"current_mps": [0, 0.3, 0]})
    assert tilt_deg(flown).max() < 20
    assert flown.arrived


def test_w3_in_a_current_that_sway_cannot_match_it_heads_into_it():
    # 148 × 0.5² = 37 N of drag, against 36 N of sway and 72 N of surge.
    _, flown = fly("girona500", **TRIP, duration_s=60, world={"current_mps": [0, 0.5, 0]})
    heading_deg = np.degrees(euler_from_quaternion(flown.truth.states[-1, 3:7])[2])
    assert heading_deg == pytest.approx(-90, abs=40)
    assert np.abs(flown.truth.states[:, 1]).max() < 1.5
    assert flown.arrived
    assert not flown.diagnoses + said(flown, "headway")


@pytest.mark.parametrize("name", ["girona500", "bluerov2-heavy"])
def test_a_steady_push_leaves_no_steady_error(name):
    push = {"at_s": 5, "kind": "push", "force_n": [10, -8, 6]}
    _, flown = fly(name, **AT_2_M, duration_s=70, disturbance=[push], world={"model_error": 0.2})
    assert flown.distance_m[-300:].max() < 0.05


def test_a_heavy_vehicle_rides_the_swell():
    # Standing still in 0.2 m/s at 1 rad/s would take 147 kg × 0.2 m/s² = 29 N, of its 36 N each.
    world = {"water": "coastal", "swell_height_m": 0.6, "swell_period_s": 6, "buoyancy_error": 0}
    _, flown = fly("girona500", **AT_2_M, duration_s=70, world=world)
    assert effort("girona500", flown, 30) < 0.2
    assert reversals_per_s("girona500", flown, 30) < 0.4
    assert flown.distance_m[-600:].max() < 0.5


def test_a_flicker_does_not_reverse_a_motor_but_a_lasting_demand_does():
    reversals = Reversals(load_vehicle("girona500"))
    flickering = [reversals.spared(np.full(5, force_n))[2] for force_n in (2.0, -1.0) * 20]
    assert min(flickering) > 0
    lasting = [reversals.spared(np.full(5, -5.0))[2] for _ in range(round(0.3 / CYCLE_S))]
    assert lasting[-1] == -5
    assert reversals.spared(np.full(5, 30.0))[2] == 30
    assert not reversals.spared(np.zeros(5)).any()
