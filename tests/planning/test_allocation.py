import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limphome import InputError, Mixer, allocate, load_vehicle
from limphome.planning.allocation import full_allocator
from vehicles import changed_vehicle

HEAVY = load_vehicle("bluerov2-heavy")
MIXER = Mixer(HEAVY)
wrenches = st.tuples(*[st.floats(-300, 300)] * 3, *[st.floats(-60, 60)] * 3).map(np.array)


def given_by(mix, vehicle=HEAVY):
    return vehicle.dynamics.wrench_per_n @ vehicle.curves.force_n(mix.commands)


@given(wrenches)
def test_any_demand_stays_in_bounds_keeps_its_direction_and_owns_up_to_the_rest(wrench):
    mix = MIXER(wrench)
    assert np.abs(mix.commands).max() <= 1
    assert given_by(mix) + mix.shortfall == pytest.approx(wrench, abs=1e-6)
    level, got = wrench[[0, 1, 5]], given_by(mix)[[0, 1, 5]]
    scale = got @ level / max(level @ level, 1e-12)
    assert got == pytest.approx(scale * level, abs=0.1)


@given(wrenches)
@settings(max_examples=30)
def test_a_small_demand_is_met_with_the_least_force(wrench):
    expected_n = np.linalg.pinv(HEAVY.dynamics.wrench_per_n) @ wrench / 20
    assert MIXER(wrench / 20).force_n == pytest.approx(expected_n, abs=0.01)


def test_no_demand_is_exactly_neutral():
    for name in ("bluerov2-heavy", "atmos", "astrobee"):
        assert not allocate(name, np.zeros(6)).commands.any()


def test_a2_pure_yaw_causes_no_drift_though_reverse_is_weaker():
    for yaw_nm in (5, 500):
        got = given_by(MIXER([0, 0, 0, 0, 0, yaw_nm]))
        assert np.abs(got[:5]).max() < 0.01
        assert got[5] > 4.99


def test_a3_three_times_the_limit_keeps_direction_and_leaves_heave_alone():
    mix = MIXER([3 * 113, 0, 30, 0, 0, 3 * 30])
    got = given_by(mix)
    assert got[0] / got[5] == pytest.approx(113 / 30, rel=1e-3)
    assert got[2] == pytest.approx(30, abs=0.01)
    assert mix.shortfall[0] > 2 * 113


def test_a5_the_current_budget_holds_and_keeps_the_direction():
    mix = allocate(changed_vehicle(HEAVY, current_budget_a=30), [100, 0, 100, 0, 0, 0])
    assert mix.current_a == pytest.approx(30)
    assert given_by(mix)[0] == pytest.approx(given_by(mix)[2], rel=0.01)


def test_a_failed_thruster_is_left_out_and_the_others_make_up_for_it():
    mix = allocate(HEAVY, [20, 5, 10, 0, 0, 1], failed=["front-left"])
    assert mix.commands[1] == 0
    assert np.abs(mix.shortfall).max() < 0.01


def test_opposed_valves_do_not_fire_together():
    assert allocate("atmos", [1, 0, 0, 0, 0, 0]).force_n == pytest.approx(
        [0.5, 0, 0.5, 0, 0, 0, 0, 0], abs=1e-3
    )


@pytest.mark.parametrize(
    ("name", "failed", "is_full"),
    [
        ("girona500", [], True),
        ("girona500", ["surge-port"], False),
        ("girona500", ["heave-bow"], True),  # buoyancy holds its pitch
        ("bluerov2", [], True),
        ("bluerov2-heavy", ["front-left", "rear-left"], False),
        ("atmos", ["valve-1"], True),
        ("psa", [], False),
        ("otter", [], False),
    ],
)
def test_which_layouts_are_fully_actuated(name, failed, is_full):
    assert (full_allocator(load_vehicle(name).without(failed)) is not None) == is_full


@pytest.mark.parametrize("wrench", [[np.nan, 0, 0, 0, 0, 0], [0, 0, np.inf, 0, 0, 0], [1, 2, 3]])
def test_a_demand_that_is_no_wrench_is_an_error(wrench):
    with pytest.raises(InputError, match="six finite"):
        MIXER(wrench)
