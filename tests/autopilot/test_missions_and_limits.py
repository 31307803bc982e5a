import numpy as np
import pytest

from flying import fly, said, scenario_of, verdicts
from limphome import InputError, LimphomeError, load_vehicle
from limphome.autopilot.mission import Mission, Waypoint
from limphome.autopilot.supervisor import Autopilot
from limphome.board.status import BoardStatus
from limphome.estimation.measurements import Measurements, NavSample
from limphome.model.state import euler_from_quaternion, make_state
from limphome_hil.campaign.draws import Conditions
from limphome_hil.campaign.trial import run_trial
from limphome_hil.scenario import load_scenario
from vehicles import changed_vehicle, random_vehicle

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
    assert flown.truth.states[:, 2].min() > -0.3  # the search keeps to the water
    assert 0 < flown.truth.states[-1, 2] < 0.3
    assert np.abs(flown.truth.force_n[-20:, :3]).max() < 0.1
    assert not flown.arrived


def test_an_origin_under_water_is_not_taken_for_the_surface():
    _, flown = fly(
        "girona500",
        duration_s=90,
        start={"position_m": [0, 0, -8]},
        waypoint=[{"position_m": [3, 0, 0]}],
        limits={"max_speed_mps": 0.2},
        fault=DEAD_PORT,
    )
    assert flown.arrived
    assert np.linalg.norm(flown.truth.states[:, 7:10], axis=1).max() < 0.2


def test_a_boat_that_cannot_get_there_slows_and_then_stops_trying():
    _, flown = fly(
        "otter",
        duration_s=240,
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

    def note_current(autopilot):
        def step(*arguments):
            decision = Autopilot.step(autopilot, *arguments)
            drawn_a.append(vehicle.power.current_a(vehicle.curves.force_n(decision.commands)).sum())
            return decision

        autopilot.step = step

    _, flown = fly(
        vehicle,
        prepare=note_current,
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


AT_5_M = {"start": {"position_m": [0, 0, 5]}, "waypoint": [{"position_m": [10, 0, 5]}]}


def test_losing_all_yaw_does_not_make_it_dive():
    def lose_both_at_3_s(autopilot, time_s):
        for at in (0, 1) if 3 <= time_s < 3.04 else ():
            autopilot.monitor.lock_out(at, True)

    _, flown = fly("girona500", each_cycle=lose_both_at_3_s, **AT_5_M, duration_s=50)
    assert np.abs(flown.truth.states[:, 2] - 5).max() < 1.0


@pytest.mark.parametrize("north_m", [0.3, 1.5])
def test_a_vehicle_outside_its_fence_comes_back_in(north_m):
    corners = [[north_m, -10], [20, -10], [20, 10], [north_m, 10]]
    assert fly("girona500", **AT_5_M, duration_s=35, fence={"polygon_m": corners})[1].arrived


def test_a_heavy_vehicle_that_gives_up_stays_at_its_least_depth():
    girona = load_vehicle("girona500")
    body = girona.file.body.model_dump(mode="json", exclude_unset=True) | {"buoyancy_n": 955}
    keys = {"limits": {"min_depth_m": 0.5}, "world": {"current_mps": [-1.0, 0, 0]}}
    _, flown = fly(changed_vehicle(girona, body=body), **AT_5_M, **keys, duration_s=170)
    assert 0.5 < flown.truth.states[-1, 2] < 1.3
    assert not said(flown, "thrust is off")


@pytest.mark.parametrize(
    "spell",
    [{"kind": "nav-dropout", "until_s": 72}, {"kind": "position-jump", "offset_m": [40, 0, 0]}],
    ids=["outage", "jump"],
)
def test_a_setback_in_navigation_is_no_reason_to_give_up(spell):
    keys = {"world": {"current_mps": [0.1, 0, 0]}, "disturbance": [{"at_s": 10, **spell}]}
    autopilot, flown = fly("girona500", duration_s=110, **keys)
    assert not said(flown, "out of reach")
    assert autopilot.route.distance_m(autopilot.estimator.belief.state[:3]) < 0.2


def test_a_buoy_is_gone_around_in_shallow_water_with_the_full_margin():
    _, flown = fly(
        "girona500",
        duration_s=70,
        start={"position_m": [0, 0, 1.5]},
        waypoint=[{"position_m": [20, 0, 0.5]}],
        keep_out=[{"center_m": [10, 0, 0], "radius_m": 4}],
        limits={"min_depth_m": 0.5, "max_depth_m": 3},
    )
    assert flown.arrived
    assert np.linalg.norm(flown.truth.states[:, :3] - (10, 0, 0), axis=1).min() > 4.25


def test_a_refined_verdict_does_not_overrule_the_operator():
    redirected_s = []

    def redirect(autopilot, time_s):
        if autopilot.route.is_homing and not redirected_s:
            redirected_s.append(time_s)
            autopilot.route.go_to(Waypoint(position_m=(9.0, 3.0, 5.0)))

    fault = {"at_s": 10, "thruster": "surge-port", "kind": "reverse-only"}
    keys = {"fault": [fault], "home": {"position_m": [0, 0, 1]}, "duration_s": 28}
    autopilot, flown = fly("girona500", each_cycle=redirect, **AT_5_M, **keys)
    assert flown.diagnoses[-1].time_s > redirected_s[0]
    assert autopilot.route.goal.position_m == (9, 3, 5)


def test_samples_without_a_position_do_not_keep_thrust_on():
    autopilot = Autopilot(load_vehicle("girona500"), Mission())
    board, state = BoardStatus(True, True, "", False, (0.0,) * 5, True, ()), make_state()
    for cycle in range(60):
        state[:2] = np.nan if cycle > 10 else 0.0
        decision = autopilot.step(
            0.05 * cycle, Measurements([NavSample(0.05 * cycle, state.copy())]), board
        )
    assert (decision.mode, decision.commands.any()) == ("blind", False)


def test_the_search_takes_over_where_a_weak_axis_stalls_the_controller():
    _, flown = fly(
        random_vehicle(1006),
        duration_s=60,
        start={"position_m": [1.5, 2.4, 5], "heading_deg": -120},
        waypoint=[{"position_m": [0, 0, 5]}],
        fault=[{"at_s": 1, "thruster": "t3", "kind": "dead"}],
        world={"current_mps": [-0.17, 0.13, 0]},
    )
    assert said(flown, "making little headway: steering by gauss-newton")
    assert flown.arrived


def test_a_boat_on_one_screw_pulses_its_way_to_a_goal_on_its_wrong_side():
    _, flown = fly(
        "otter",
        duration_s=110,
        waypoint=[{"position_m": [0, -5, 0]}],
        fault=[{"at_s": 0, "thruster": "starboard", "kind": "dead"}],
    )
    assert flown.distance_m[-200:].max() < 0.3


def test_the_search_takes_over_from_a_controller_that_crawls_and_hands_back_at_the_next_goal():
    # Kept level and facing ahead, this one makes 0.03 m/s into the current.
    _, flown = fly(
        random_vehicle(14),
        duration_s=45,
        start={"position_m": [0, 0, 10], "heading_deg": 180},
        waypoint=[{"position_m": [-6, 0, 9]}, {"position_m": [-5, 0, 9]}],
        world={"current_mps": [0.19, 0, 0]},
    )
    (handed_over_s,), steered_s = said(flown, "little headway"), said(flown, "by controller")
    assert steered_s[0] < handed_over_s < steered_s[1]
    assert flown.arrived


def test_a_crippled_free_flyer_keeps_a_speed_limit_however_slow_that_makes_it():
    _, flown = fly(
        "atmos",
        prepare=lambda autopilot: [autopilot.monitor.lock_out(at, True) for at in (0, 2)],
        duration_s=25,
        waypoint=[{"position_m": [1, 0.5, 0]}],
        limits={"max_speed_mps": 0.05},
        world={"nav_noise": 0.1},
    )
    assert said(flown, "Underactuated")
    assert 0.02 < speeds_mps(flown).max() < 0.055


def test_a_free_flyer_that_the_controller_lets_drift_off_is_handed_to_the_search():
    # Two valves die together, and one is taken for weak, so the controller still counts on it.
    base = load_scenario("atmos-recovery")
    assert run_trial(base, Conditions("double", duration_s=80), 15, "limphome").success
