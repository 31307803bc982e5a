import math

import pytest

from limphome import check, load_vehicle
from limphome.survival.failures import ThrusterFault, all_failures
from limphome.survival.verdicts import judge
from vehicles import changed_vehicle

GIRONA = load_vehicle("girona500")


def losing(vehicle, *names):
    return judge(load_vehicle(vehicle), tuple(map(ThrusterFault, names)))


def test_a_healthy_vehicle_stems_what_its_weakest_axis_can():
    # Broadside, the sway thruster alone holds 148 v².
    assert losing(GIRONA).max_current_mps == pytest.approx(math.sqrt(36.26 / 148), abs=0.02)


def test_one_surge_loss_costs_two_axes_and_is_survived_by_search():
    verdict = losing(GIRONA, "surge-port")
    assert (verdict.axes_lost, verdict.underactuated) == (["surge", "yaw"], True)
    assert verdict.survives(0.2)
    assert not verdict.survives(0.5)


@pytest.mark.parametrize("names", [("surge-port", "surge-starboard"), ("heave-bow", "heave-stern")])
def test_a6_second_losses_that_leave_it_uncontrollable_are_named_beforehand(names):
    assert not losing(GIRONA, *names).survivable


def test_every_single_and_double_loss_and_other_fault_is_listed():
    # Eight valves: 8 + 28 losses, and each weak, intermittent or stuck open.
    assert len(all_failures(load_vehicle("atmos"))) == 8 + 28 + 8 * 3


def test_a_wrong_sign_shows_in_the_verdict_and_the_report(tmp_path):
    all_pushing_ahead = changed_vehicle(
        load_vehicle("otter"), {"max_reverse_n": 0, "position_m": [0, 0, 0]}
    )
    result = check(all_pushing_ahead, tmp_path / "check.html")
    summary = result.summary()
    assert summary["thrusters"][0] == {"name": "port", "max_forward_n": 119.7, "max_reverse_n": 0}
    assert [each["failed"] for each in summary["failures"]] == [
        ["port"],
        ["starboard"],
        ["port", "starboard"],
    ]
    assert not any(each["survivable"] for each in summary["failures"])
    assert "Even healthy" in (tmp_path / "check.html").read_text()


@pytest.mark.parametrize(
    ("lost", "is_controllable"),
    [((), True), (("thruster-0",), True), (("thruster-0", "thruster-1"), False)],
)
def test_a_free_flyer_at_rest_sets_out_for_a_goal_behind_it(lost, is_controllable):
    # The PSA's thrusters 2 and 3 turn it the same way, so on those two it can only spin up.
    assert losing("psa", *lost).survivable == is_controllable
