import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limphome import InputError, load_vehicle
from limphome.model.curves import COMMANDS, t200_curve_n
from limphome.model.thrust_table import read_thrust_table
from limphome.model.vehicle import BUNDLED_VEHICLES

GIRONA = (BUNDLED_VEHICLES / "girona500.toml").read_text(encoding="utf-8")
KGF = 9.80665


def saved(folder, text, name="mine.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ("mass_kg", "mas_kg", ["body", "'mas_kg'", "Did you mean 'mass_kg'"]),
        ("mass_kg = 98.0", "mass_kg = -98.0", ["body.mass_kg", "greater than 0"]),
        ("mass_kg = 98.0", "mass_kg = nan", ["body.mass_kg", "Make it"]),
        ("mass_kg = 98.0", "mass_kg = true", ["body.mass_kg", "number"]),
        ("mass_kg = 98.0", "", ["body.mass_kg", "Add it"]),
        ("[7.755, 7.755, 8.0]", "[[1, 2, 0], [2, 1, 0], [0, 0, 1]]", ["inertia_kgm2", "definite"]),
        ("[7.755, 7.755, 8.0]", "[1, nan, 1]", ["inertia_kgm2", "finite"]),
        ("[7.755, 7.755, 8.0]", "[[1, 0], [1]]", ["inertia_kgm2", "3 rows"]),
        ("[49, 49, 49,", "[-49, 49, 49,", ["added_mass", "magnitudes"]),
        ('name = "sway"', 'name = "sway"\nchannel = 0', ["thruster[3].channel", "of its own"]),
        ('name = "sway"', 'name = "Surge-Port"', ["thruster[3].name", "taken"]),
        ('name = "sway"', 'name = "sway"\ncurve = "t20"', ["thruster[3].curve", "'t200'"]),
        ("[0, 1, 0]", "[0, 0, 0]", ["thruster[3].direction", "zero"]),
        ("[0, 1, 0]", "[0, 1]", ["thruster[3].direction", "3"]),
        ("max_reverse_n = 36.26", "", ["thruster[1]", "max_reverse_n", "one-way"]),
        ("[body]", "current_budget_a = 20\n[body]", ["thruster[1].max_current_a", "Add"]),
        ("[body]", "[body", ["TOML", "line"]),
    ],
)
def test_a_bad_vehicle_gets_one_message_with_file_key_and_remedy(tmp_path, good, bad, words):
    path = saved(tmp_path, GIRONA.replace(good, bad, 1))
    with pytest.raises(InputError) as caught:
        load_vehicle(path)
    assert "\n" not in str(caught.value)
    assert [word for word in [str(path), *words] if word not in str(caught.value)] == []


def test_a_mark_windows_lines_and_capitals_change_nothing(tmp_path):
    text = "\ufeff" + GIRONA.replace("mass_kg", "Mass_KG").replace("\n", "\r\n")
    assert load_vehicle(saved(tmp_path, text)).file == load_vehicle("Girona500").file


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'girona500'"):
        load_vehicle("girona")


@given(st.sampled_from(["girona500", "bluerov2", "atmos", "otter"]), st.floats(-80, 130))
def test_a_command_gives_back_the_force_that_it_was_worked_out_for(name, force_n):
    vehicle = load_vehicle(name)
    wanted_n = np.full(len(vehicle.thruster_names), force_n)
    given_n = vehicle.curves.force_n(vehicle.curves.command(wanted_n))
    possible_n = wanted_n.clip(vehicle.dynamics.force_low_n, vehicle.dynamics.force_high_n)
    assert given_n == pytest.approx(possible_n, abs=1e-9)


def test_a1_a_sweep_through_zero_is_monotonic_and_zero_is_exactly_neutral():
    curves = load_vehicle("bluerov2").curves
    commands = curves.command(np.repeat(np.linspace(-2, 2, 401).round(9)[:, None], 6, axis=1))[:, 0]
    assert (np.diff(commands) > 0).all()
    assert commands[200] == 0
    assert commands[201] > 28 / 400  # just past the dead band, which ends at 1528 µs
    assert not curves.command([np.nan, np.inf, -np.inf, 0, 0, 0]).any()


def with_table(folder, table, extra=""):
    saved(folder, table, "thrust.csv")
    text = GIRONA.replace(
        "max_forward_n = 36.26\nmax_reverse_n = 36.26", f'curve = "thrust.csv"\n{extra}'
    )
    return load_vehicle(saved(folder, text)).dynamics


@pytest.mark.parametrize(
    ("table", "newtons"),
    [
        ("PWM (µs),Force (N)\n1100,-2\n1500,0\n1900,3\n", 1),
        ("Tank test\n\npulse_us;THRUST [kgf]\n1900;3,0\n1500;0\n\n1100;-2,0\n", KGF),
        ("PWM\tThrust (g)\n1100\t2\n1500\t0\n1900\t3\n", KGF / 1000),
        ("pwm,thrust_lbf,\n1100,-2,\n1500,0,\n1900,3,\n", 4.448222),
    ],
)
def test_a_thrust_table_is_read_in_its_own_unit(tmp_path, table, newtons):
    dynamics = with_table(tmp_path, table)
    assert (dynamics.force_low_n[0], dynamics.force_high_n[0]) == pytest.approx(
        (-2 * newtons, 3 * newtons)
    )


def test_a_table_of_two_voltages_is_interpolated_and_needs_one_named(tmp_path):
    rows = [f"{us},{v},{(us - 1500) / 400 * v}" for v in (12, 16) for us in range(1100, 1901, 200)]
    table = "\n".join(["PWM,Voltage (V),Force (N)", *rows])
    assert with_table(tmp_path, table, "voltage_v = 15").force_high_n[0] == pytest.approx(15)
    with pytest.raises(InputError, match=r"12, 16 V.*voltage_v"):
        with_table(tmp_path, table)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("PWM,Force\n1100,-2\n1500,0\n1900,3\n", "does not say its unit"),
        ("PWM,Force (N)\n1000,0\n1500,9\n2000,20\n", "neutral_us"),
        ("PWM,Force (N)\n1100,-2\n1500,n/a\n1900,3\n", "line 3"),
        ("PWM;Force (g)\n1100;-2,100\n1500;0\n1900;3,000\n", "decimals or thousands"),
    ],
)
def test_an_unclear_table_is_refused_with_the_reason(tmp_path, table, words):
    with pytest.raises(InputError, match=words):
        with_table(tmp_path, table)


WORKBOOK = "T200-Public-Performance-Data-10-20V-September-2019.xlsx"


@pytest.mark.parametrize(
    ("name", "voltage_v", "ends_kgf"),
    [
        (WORKBOOK, 18, (-4.59, 6.02)),
        (WORKBOOK.replace("xlsx", "csv"), None, (-4.07, 5.25)),
        ("T200-Thrusters-12V.csv", 12, (-2.90, 3.71)),
        ("T200-Thrusters-14V.csv", None, (-2.31, 2.93)),  # it holds the 10 V data
        ("T200-Thrusters-16V.csv", None, (-4.07, 5.25)),
        ("T200-Thrusters-20V.csv", None, (-5.04, 6.72)),
    ],
)
def test_the_makers_tables_are_read_as_they_were_saved(shared, name, voltage_v, ends_kgf):
    points = read_thrust_table(shared / "data/t200" / name, voltage_v)
    assert (points[0][1] / KGF, points[-1][1] / KGF) == pytest.approx(ends_kgf, abs=0.006)


def test_the_voltage_column_is_trusted_over_the_files_name(shared):
    with pytest.raises(InputError, match="holds 10 V"):
        read_thrust_table(shared / "data/t200/T200-Thrusters-14V.csv", 14)


@pytest.mark.parametrize("voltage_v", [10, 13, 16, 20])
def test_the_built_in_t200_follows_the_makers_table(shared, voltage_v):
    pulses_us, forces_n = np.array(read_thrust_table(shared / "data/t200" / WORKBOOK, voltage_v)).T
    ours_n = np.interp((pulses_us - 1500) / 400, COMMANDS, t200_curve_n(voltage_v))
    assert np.abs(ours_n - forces_n).max() < 1.8


def test_the_current_model_errs_on_the_safe_side_of_the_makers_table(shared):
    table = np.loadtxt(
        shared / "data/t200/T200-Thrusters-16V.csv", delimiter=",", skiprows=1, encoding="utf-8"
    )
    ours_a = load_vehicle("bluerov2").power.current_a(np.repeat(KGF * table[:, 5:6], 6, axis=1))[
        :, 0
    ]
    assert (table[:, 2] - ours_a).max() < 0.5
    assert (ours_a - table[:, 2]).max() < 3.0
