"""What real water does to a sound vehicle, and faults that it hides, through the whole loop."""

import pytest

from flying import fly, said, verdicts

COASTAL = {"water": "coastal", "model_error": 0.2}


def trip(depth_m=5, **keys):
    places = {
        "start": {"position_m": [0, 0, depth_m]},
        "waypoint": [{"position_m": [90, 0, depth_m]}],
    }
    return places | {"world": COASTAL} | keys


@pytest.mark.parametrize(
    ("name", "kind", "keys"),
    [
        ("bluerov2-heavy", "wall", trip()),
        ("bluerov2", "seabed", trip(waypoint=[{"position_m": [5, 0, 30]}])),
        ("otter", "grounding", trip(0)),
    ],
)
def test_w1_a_held_vehicle_says_so_and_blames_nothing(name, kind, keys):
    _, flown = fly(name, **keys, duration_s=45, disturbance=[{"at_s": 12, "kind": kind}])
    assert verdicts(flown) == []
    assert min(said(flown, "is held")) > 12
    assert not said(flown, "Disarm")


def test_w1_a_boat_that_runs_on_to_mud_at_speed_says_so_and_arrives():
    mud = {"at_s": 8, "until_s": 11, "kind": "push", "force_n": [-170, 0, 0]}
    goal = {"position_m": [30, 0, 0], "radius_m": 1}
    world = {"model_error": 0.2}
    _, flown = fly("otter", duration_s=40, waypoint=[goal], disturbance=[mud], world=world)
    assert verdicts(flown) == []
    assert 8 < said(flown, "is held")[0] < 12
    assert flown.arrived


@pytest.mark.parametrize("name", ["bluerov2-heavy", "girona500"])
def test_w2_propellers_that_draw_air_are_not_blamed(name):
    assert verdicts(fly(name, **trip(0.1), duration_s=60)[1]) == []


def test_w3_a_strong_current_abeam_blames_nothing():
    world = COASTAL | {"current_mps": [0, 0.5, 0]}
    assert verdicts(fly("girona500", **trip(world=world), duration_s=60)[1]) == []


def test_w4_a_slow_flood_is_reported_as_weight():
    flood = {"at_s": 15, "until_s": 75, "kind": "flooding", "weight_n": 25}
    _, flown = fly("girona500", **trip(), duration_s=90, disturbance=[flood])
    assert verdicts(flown) == []
    assert min(said(flown, "weight in water has grown")) > 15


@pytest.mark.parametrize(
    ("name", "index", "depth_m"), [("girona500", "surge-port", 5), ("otter", "port", 0)]
)
def test_w5_a_propeller_that_fouls_slowly_is_named_weak(name, index, depth_m):
    weed = {"at_s": 30, "thruster": index, "kind": "weak", "gain": 0.4, "ramp_s": 40}
    keys = trip(depth_m, waypoint=[{"position_m": [400, 0, depth_m]}])
    _, flown = fly(name, **keys, duration_s=130, fault=[weed])
    assert set(verdicts(flown)) == {(index, "weak")}
    assert flown.diagnoses[0].time_s > 30


@pytest.mark.parametrize("name", ["bluerov2-heavy", "girona500"])
@pytest.mark.parametrize("kind", ["snag", "wall"])
def test_w1_a_contact_blames_nothing(name, kind):
    _, flown = fly(name, **trip(), duration_s=45, disturbance=[{"at_s": 12, "kind": kind}])
    assert verdicts(flown) == []
    assert not said(flown, "Disarm")
