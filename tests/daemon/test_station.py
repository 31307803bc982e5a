import time

import numpy as np
import pytest
from rehearsal_kit import calm_scenario
from station_kit import Lockstep, scenario_of

from limphome import InputError, LimphomeError
from limphome.missions.geography import Origin

DEAD_AT_3_S = [{"at_s": 3, "thruster": "surge-port", "kind": "dead"}]
WPL = "QGC WPL 110\n1\t0\t3\t16\t0\t0\t0\t0\t44.0001\t9.0\t-5\t1\n"


def under_way(scenario=None, **options):
    bench = Lockstep(scenario, **options)
    bench.ask("arm")
    assert bench.run(1.0) > 0.3
    return bench


def cut_link(bench, for_s=0.6):
    bench.line.is_cut = True
    bench.run(for_s)
    bench.line.is_cut = False


def test_it_starts_disarmed_and_no_goal_moves_it():
    bench = Lockstep()
    assert "once armed" in bench.ask("goto", position_m=[5, 0, 5])["text"]
    assert bench.run(3.0) == 0
    with pytest.raises(LimphomeError, match="not armed"):
        bench.ask("demand", force_n=[10, 0, 0])


def test_arming_needs_navigation_and_a_board():
    with pytest.raises(LimphomeError, match="No navigation"):
        Lockstep(bend=lambda state: None).ask("arm")
    bench = Lockstep()
    bench.line.is_cut = True
    bench.run(0.5)
    with pytest.raises(LimphomeError, match="does not answer"):
        bench.ask("arm")


def test_stop_beats_an_arming_that_is_under_way():
    bench = Lockstep()
    arming = bench.commands.handle({"command": "arm"})
    next(arming)
    bench.run(0.05)
    bench.ask("stop")
    with pytest.raises(LimphomeError, match="stop"):
        next(arming)
    assert bench.run(3.0) == 0


def test_a_request_that_waited_does_not_arm_but_does_stop():
    bench, long_ago_s = Lockstep(), time.monotonic() - 30
    with pytest.raises(LimphomeError, match="dropped"):
        bench.ask("arm", sent_s=long_ago_s)
    bench.ask("arm")
    bench.ask("stop", sent_s=long_ago_s)
    bench.run(0.1)
    assert not bench.armed


def test_stale_navigation_stops_thrust_until_it_returns():
    bench = under_way()
    bench.bend = lambda state: None
    bench.run(1.7)
    assert bench.run(3.0) == 0
    bench.bend = lambda state: state
    assert bench.run(0.2) < 0.5 < bench.run(3.0)


def test_navigation_gone_mad_is_no_navigation():
    bench, random = under_way(), np.random.default_rng(1)
    bench.bend = lambda state: state + np.r_[random.normal(0, 500, 3), np.zeros(10)]
    bench.run(1.7)
    assert bench.run(10.0) == 0
    assert "leaps about" in bench.source.problem(bench.now_s)


def test_by_default_a_lost_board_stays_disarmed():
    bench = under_way()
    cut_link(bench)
    assert bench.run(5.0) == 0
    assert bench.daemon.link_faults == 1
    bench.ask("arm")
    assert bench.run(1.0) > 0.3


@pytest.mark.parametrize("fault", [cut_link, lambda bench: bench.rig.reset_board()])
def test_rearming_is_bounded(fault):
    bench = under_way(rearm_attempts=2)
    for expected in (True, True, False):
        fault(bench)
        bench.run(0.5)
        assert not bench.armed
        bench.run(2.5)
        assert bench.armed == expected


@pytest.mark.parametrize("during_outage", [False, True])
@pytest.mark.parametrize("veto", ["stop", "kill switch"])
def test_no_rearming_after_stop_or_the_kill_switch(veto, during_outage):
    bench = under_way(scenario_of("girona500", board={"kill_switch_pin": 15}), rearm_attempts=9)
    if during_outage:
        cut_link(bench)
    if veto == "stop":
        bench.ask("stop")
    else:
        bench.rig.set_kill_switch(True)
        bench.run(0.3)
        bench.rig.set_kill_switch(False)
    bench.run(0.2)
    cut_link(bench)
    assert bench.run(5.0) == 0
    assert bench.station.rearming.left == 9


def test_no_rearming_when_the_kill_switch_came_and_went_unheard():
    bench = under_way(scenario_of("girona500", board={"kill_switch_pin": 15}), rearm_attempts=9)
    bench.line.is_cut = True
    bench.run(1.0)
    bench.rig.set_kill_switch(True)
    bench.run(0.5)
    bench.rig.set_kill_switch(False)
    cut_link(bench)
    assert bench.run(5.0) == 0


def test_no_rearming_after_a_long_outage():
    bench = under_way(rearm_attempts=9, rearm_within_s=3)
    cut_link(bench, 4.0)
    assert bench.run(4.0) == 0


def test_with_no_time_to_search_it_still_answers_every_cycle():
    bench = under_way(calm_scenario(fault=DEAD_AT_3_S))
    bench.run(15.0)
    assert "Underactuated" in bench.told("planner")[-1]
    assert bench.run(3.0, in_time=lambda: False) > 0
    assert bench.armed
    bench.run(40.0)
    assert np.linalg.norm(bench.position_m - (0, 0, 1)) < 0.3


def test_demands_expire_and_give_way_to_recovery():
    bench = Lockstep(calm_scenario(waypoint=[], fault=DEAD_AT_3_S))
    bench.ask("arm")
    assert len(bench.ask("demand", force_n=[40, 0, 0], for_s=0.5)["velocity_mps"]) == 3
    bench.run(0.4)
    # Two thrusters of 36.26 N share it, and thrust goes with the square of the command.
    assert bench.world.commands[:2] == pytest.approx([(20 / 36.26) ** 0.5] * 2, abs=0.05)
    bench.run(0.3)
    assert bench.run(1.0) == 0

    def keep_demanding():
        for _ in range(300):
            bench.ask("demand", force_n=[40, 0, 0])
            bench.run(0.1)

    with pytest.raises(LimphomeError, match="recovery is steering"):
        keep_demanding()
    bench.run(0.1)
    assert bench.daemon.decision.mode == "homing"


def test_a_locked_thruster_stays_neutral():
    bench = under_way()
    bench.ask("lock", thruster="Surge-Port")
    bench.run(0.2)
    for _ in range(40):
        bench.run(0.1)
        assert bench.world.commands[0] == 0
    bench.ask("unlock", thruster="surge-port")
    bench.run(1.0)
    assert bench.world.commands[0] != 0


def test_goto_and_home():
    bench = under_way()
    bench.ask("goto", position_m=[1, 2, 4])
    bench.run(35.0)  # its first test signals push it about
    assert bench.position_m == pytest.approx([1, 2, 4], abs=0.2)
    bench.ask("home")
    bench.run(20.0)
    assert bench.position_m == pytest.approx([0, 0, 1], abs=0.2)


def test_far_goals_are_refused_and_change_nothing(tmp_path):
    bench = Lockstep()
    (tmp_path / "far.toml").write_text("[[waypoint]]\nposition_m = [1500, 0, 5]")
    with pytest.raises(InputError, match="1500 m from the vehicle"):
        bench.ask("mission", path=str(tmp_path / "far.toml"))
    with pytest.raises(InputError, match="max_range_m"):
        bench.ask("goto", position_m=[0, -2000, 5])
    assert bench.station.autopilot.route.goal.position_m == (20, 0, 5)
    with pytest.raises(InputError, match="not armed: waypoint 1 is 20 m"):
        Lockstep(max_range_m=10).ask("arm")


def test_a_new_mission_keeps_the_configured_home_and_limits(tmp_path):
    bench = Lockstep(calm_scenario(limits={"max_depth_m": 8}))
    (tmp_path / "deep.toml").write_text("[[waypoint]]\nposition_m = [1, 0, 9]")
    (tmp_path / "near.toml").write_text("[[waypoint]]\nposition_m = [1, 0, 7]")
    with pytest.raises(InputError, match="depth limit"):
        bench.ask("mission", path=str(tmp_path / "deep.toml"))
    bench.ask("mission", path=str(tmp_path / "near.toml"))
    assert bench.station.autopilot.route.mission.home.position_m == (0, 0, 1)


def test_a_geographic_mission_follows_the_origin(tmp_path):
    (tmp_path / "dive.waypoints").write_text(WPL)
    bench = Lockstep()
    bench.station.unplaced = tmp_path / "dive.waypoints", False
    with pytest.raises(InputError, match="origin"):
        bench.ask("arm")
    bench.source.origin = Origin(44.0, 9.0)
    bench.ask("arm")
    # At 44° a degree of latitude is 111.11 km.
    assert bench.station.autopilot.route.goal.position_m == pytest.approx((11.11, 0, 5), abs=0.01)
    bench.source.origin = Origin(44.0002, 9.0)
    bench.run(0.2)
    assert not bench.armed
    bench.ask("arm")
    assert bench.station.autopilot.route.goal.position_m == pytest.approx((-11.11, 0, 5), abs=0.01)


@pytest.mark.parametrize(("shift_m", "stays_armed"), [(0.0, True), (30.0, False)])
def test_a_source_that_restarts_in_another_frame_disarms(shift_m, stays_armed):
    bench = under_way(rearm_attempts=3)
    bench.bend = lambda state: None
    bench.run(3.0)
    bench.booted_s = bench.now_s
    bench.bend = lambda state: state + np.r_[shift_m, np.zeros(12)]
    assert (bench.run(4.0) > 0) == stays_armed == bench.armed


def test_being_carried_about_while_disarmed_blames_no_thruster():
    shoves = [
        {"kind": "push", "at_s": at_s, "until_s": at_s + 4, "force_n": [0, 30 * (-1) ** at_s, 0]}
        for at_s in (3, 8, 13)
    ]
    bench = Lockstep(calm_scenario(waypoint=[], disturbance=shoves))
    bench.ask("arm")
    bench.ask("stop")
    assert bench.run(20.0) < 0.3
    assert bench.told("diagnosis") == []
    bench.run(10.0)
    left_m = bench.position_m
    bench.ask("arm")
    bench.run(35.0)
    assert bench.position_m == pytest.approx(left_m, abs=0.2)
    assert bench.told("diagnosis") == []
