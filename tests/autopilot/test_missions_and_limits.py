import numpy as np
import pytest

from flying import fly, said, scenario_of, verdicts
from limphome import InputError, LimphomeError, load_vehicle
from limphome.model.state import euler_from_quaternion
from vehicles import changed_vehicle

DEAD_PORT = [{"at_s": 3, "thruster": "surge-port", "kind": "dead"}]
HEALTHY_AND_CRIPPLED = pytest.mark.parametrize(
    "faults", [[], DEAD_PORT], ids=["tracking", "search"]
)


def speeds_mps(flown):
    return np.linalg.norm(flown.truth.states[:, 7:10], axis=1)


def test_waypoints_are_met_with_their_speed_and_heading():
    waypoints = [
        {"position_m": [8, 0, 0], "arrival_speed_mps": 0.2, "cruise_speed_mps": 0.4},
        {"position_m": [12, 2, 1], "heading_deg": 135},
    ]
    _, flown = fly("bluerov2-heavy", duration_s=40, waypoint=waypoints, world={"model_error": 0.2})
    passing = np.searchsorted(flown.truth.time_s, said(flown, "Reached waypoint 1")[0])
    assert speeds_mps(flown)[passing] == pytest.approx(0.2, abs=0.1)
    assert speeds_mps(flown)[passing // 2] == pytest.approx(0.4, abs=0.04)
    assert flown.arrived
    assert np.degrees(euler_from_quaternion(flown.truth.states[-1, 3:7])[2]) == pytest.approx(
        135, abs=2
    )


def test_without_a_home_it_carries_on_after_a_fault():
    _, flown = fly(
        "girona500", duration_s=45, waypoint=[{"position_m": [8, 0, 0]}], fault=DEAD_PORT
    )
    assert flown.arrived
    assert flown.goal_ned_m.tolist() == [8, 0, 0]


@HEALTHY_AND_CRIPPLED
def test_a_keep_out_sphere_is_gone_around_within_the_depth_and_speed_limits(faults):
    _, flown = fly(
        "girona500",
        duration_s=80,
        start={"position_m": [0, 0, 5]},
        waypoint=[{"position_m": [12, 0, 5]}],
        keep_out=[{"center_m": [6, 0, 5], "radius_m": 2.5}],
        limits={"min_depth_m": 4, "max_depth_m": 6, "max_speed_mps": 0.4},
        fault=faults,
        world={"model_error": 0.2, "current_mps": [0, 0.1, 0]},
    )
    places_m = flown.truth.states[:, :3]
    assert flown.arrived
    assert np.linalg.norm(places_m - (6, 0, 5), axis=1).min() > 2.5
    assert np.abs(places_m[:, 2] - 5).max() < 1
    assert speeds_mps(flown).max() < 0.4


@HEALTHY_AND_CRIPPLED
def test_an_l_shaped_fence_is_kept_inside(faults):
    corners = [[-1, -1], [8, -1], [8, 8], [6, 8], [6, 1], [-1, 1]]
    _, flown = fly(
        "girona500",
        duration_s=90,
        waypoint=[{"position_m": [7, 7, 0]}],
        fence={"polygon_m": corners},
        fault=faults,
    )
    north_m, east_m = flown.truth.states[:, :2].T
    assert flown.arrived
    assert ((east_m < 1) | (north_m > 6)).all()
    assert north_m.max() < 8
    assert east_m.min() > -1


def test_the_tilt_limit_holds_when_climbing_rolls_the_vehicle():
    _, flown = fly(
        "bluerov2",
        prepare=lambda autopilot: autopilot.monitor.lock_out(5, True),
        duration_s=40,
        waypoint=[{"position_m": [2, 0, 4]}],
        limits={"max_tilt_deg": 25},
    )
    assert flown.arrived
    assert np.degrees(np.abs(euler_from_quaternion(flown.truth.states[:, 3:7])[:, :2])).max() < 25


def test_a_goal_outside_the_limits_is_refused():
    with pytest.raises(InputError, match=r"waypoint\[1\].position_m: lies 2.00 m beyond"):
        scenario_of(
            "girona500",
            waypoint=[{"position_m": [12, 0, 0]}],
            fence={"center_m": [0, 0], "radius_m": 10},
        )


def test_when_home_is_out_of_reach_a_submersible_says_so_and_surfaces():
    _, flown = fly(
        "girona500",
        duration_s=130,
        start={"position_m": [0, 0, 6]},
        waypoint=[{"position_m": [10, 0, 6]}],
        world={"current_mps": [-1.0, 0, 0]},
    )
    assert len(said(flown, "out of reach")) == 1
    assert 0 < flown.truth.states[-1, 2] < 0.3
    assert np.abs(flown.truth.force_n[-20:, :3]).max() < 0.1
    assert not flown.arrived


def test_a_boat_that_cannot_get_there_slows_and_then_stops_trying():
    _, flown = fly(
        "otter",
        duration_s=200,
        waypoint=[{"position_m": [20, 0, 0]}],
        fault=[{"at_s": 3, "thruster": "port", "kind": "dead"}],
        world={"current_mps": [-0.8, 0, 0]},
    )
    assert dict(verdicts(flown)) == {"port": "dead"}
    assert said(flown, "Slowing down")[0] < said(flown, "thrust is off")[0]
    assert np.abs(flown.truth.force_n[-20:]).max() < 1e-3


def test_a_goal_that_keep_outs_wall_off_is_given_up_at_once():
    ring = [
        {"center_m": [9 + 3 * np.cos(a).item(), 3 * np.sin(a).item(), 0], "radius_m": 2}
        for a in np.arange(7)
    ]
    _, flown = fly("otter", duration_s=3, waypoint=[{"position_m": [9, 0, 0]}], keep_out=ring)
    assert said(flown, "no way there") == [pytest.approx(0, abs=0.2)]


def test_a4_reallocation_causes_no_spike():
    def lock_out_at_10_s(autopilot, time_s):
        if 10 <= time_s < 10.04:
            autopilot.monitor.lock_out(0, True)

    waypoint = {"position_m": [30, 0, 0], "cruise_speed_mps": 0.4}
    _, flown = fly(
        "bluerov2-heavy", each_cycle=lock_out_at_10_s, duration_s=16, waypoint=[waypoint]
    )
    force_n = np.abs(flown.truth.force_n[:-1])
    steady_n = np.maximum(force_n[160:200].max(axis=0), force_n[280:].max(axis=0))
    assert (force_n[200:280].max(axis=0) < steady_n + 2.0).all()


def test_a5_the_current_budget_holds_in_recovery_too():
    vehicle = changed_vehicle(load_vehicle("girona500"), {"max_current_a": 10}, current_budget_a=12)
    drawn_a = []
    _, flown = fly(
        vehicle,
        each_cycle=lambda pilot, time_s: drawn_a.append(
            vehicle.power.current_a(pilot.monitor.lately_n).sum()
        ),
        duration_s=50,
        waypoint=[{"position_m": [8, 0, 3]}],
        fault=DEAD_PORT,
    )
    assert max(drawn_a) == pytest.approx(12, abs=0.1)
    assert dict(verdicts(flown)) == {"surge-port": "dead"}
    assert flown.arrived


def test_an_outside_demand_expires_and_yields_to_recovery():
    refusals = []

    def stream(autopilot, time_s):
        try:
            if 0 < time_s < 3 or time_s > 6:
                autopilot.demand([40, 0, 0, 0, 0, 0], time_s + 0.4)
        except LimphomeError:
            refusals.append(time_s)

    fault = {"at_s": 10, "thruster": "surge-port", "kind": "dead"}
    _, flown = fly(
        "girona500", each_cycle=stream, duration_s=40, home={"position_m": [0, 0, 0]}, fault=[fault]
    )
    assert flown.truth.force_n[55, :2] == pytest.approx([20, 20], abs=3)
    assert np.abs(flown.truth.force_n[110]).max() < 0.01
    assert refusals[0] == pytest.approx(flown.diagnoses[0].time_s, abs=0.1)
    assert flown.arrived


def test_position_comes_before_a_heading_that_the_current_does_not_allow():
    _, flown = fly(
        "girona500",
        duration_s=120,
        waypoint=[{"position_m": [6, 0, 0], "heading_deg": 0}],
        fault=DEAD_PORT,
        world={"current_mps": [-0.15, 0, 0]},
    )
    assert flown.distance_m[-1200:].max() < 0.2
