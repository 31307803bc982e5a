import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mavlink

import limphome
from limphome import InputError
from log_kit import simulated_log, write_table

HEAVY = "bluerov2-heavy"


@pytest.fixture(scope="module")
def log():
    return simulated_log(limphome.load_vehicle("girona500"), seconds=3)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeffDive 3\n\n" + text.upper().replace("\n", "\r\n\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, log, resave):
    table, columns = write_table(tmp_path, log)
    table.write_text(resave(table.read_text()), encoding="utf-8")
    read = limphome.read_log("girona500", table, columns)
    np.testing.assert_allclose(read.states, log.states, atol=1e-5)
    np.testing.assert_allclose(read.commands, log.commands, atol=2e-4)


def test_forward_left_up_is_turned_over_and_blank_cells_are_not_measured(tmp_path):
    (tmp_path / "c.toml").write_text(
        'frame = "FLU"\ntime_ms = "t"\neuler_deg = ["a", "b", "c"]\nrates_dps = ["a", "b", "c"]\n'
        'velocity_world_mps = ["x", "y", "z"]\ncommand = ["m", "m", "m", "m", "m"]'
    )
    (tmp_path / "l.csv").write_text("t,a,b,c,x,y,z,m\n500,0,0,90,0,2,1,0.5\n600,0,0,90,,nan,1,\n")
    read = limphome.read_log("girona500", tmp_path / "l.csv", tmp_path / "c.toml")
    # Turned left to face world y, moving ahead and up.
    half = np.sqrt(0.5)
    np.testing.assert_allclose(
        read.states[0, 3:], [half, 0, 0, -half, 2, 0, -1, 0, 0, -np.pi / 2], atol=1e-12
    )
    assert np.isnan(read.states[1, 7:10]).all()
    assert (read.commands == 0.5).all()
    assert read.nav_time_s.tolist() == [0.0, 0.1]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (0, "qw,", "quat_w,", "no column 'qw'"),
        (0, "\n0.200000,", "\n0.050000,", "line 4: time goes back"),
        (1, "'m4'", "'u'", "400 to 2600"),
        (1, ", 'm4'", "", "4 thrust columns"),
        (1, '"qw"', '"t"', "length is not 1"),
        (1, 'time_s = "t"', "", "exactly one of: period_s"),
        (1, 'time_s = "t"', "period_s = 100", "unit of its time"),
    ],
)
def test_a_wrong_table_is_refused_with_the_cause(tmp_path, log, file, old, new, message):
    paths = write_table(tmp_path, log)
    paths[file].write_text(paths[file].read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        limphome.read_log("girona500", *paths)


def test_an_empty_thrust_column_is_not_taken_for_an_idle_thruster(tmp_path, log):
    commands = log.commands.copy()
    commands[:, 2] = np.nan
    with pytest.raises(InputError, match="'m2' is empty"):
        limphome.read_log("girona500", *write_table(tmp_path, replace(log, commands=commands)))


def tlog(parameters, boots_s=(10.0,), flags=831, extra=lambda link, ms: []):
    """Facing east and moving east at 1 m/s, with output 1 at 1700 µs and output 2 at 1400."""
    link = mavlink.MAVLink(None, 1, 1)
    messages = [link.param_value_encode(k.encode(), v, 9, 0, 0) for k, v in parameters.items()]
    for ms in (round(1000 * boot_s) + 100 * tick for boot_s in boots_s for tick in range(30)):
        messages += [
            link.attitude_encode(ms, 0, 0, np.pi / 2, 0, 0, 0.25),
            link.local_position_ned_encode(ms, 1, 2, 3, 0, 1, 0),
            link.ekf_status_report_encode(flags, 0, 0, 0, 0, 0),
            link.servo_output_raw_encode(1000 * ms % 2**32, 0, 1700, 1400, *[1500] * 6),
            *extra(link, ms),
        ]
    return b"".join(struct.pack(">Q", 17 * 10**14) + each.pack(link) for each in messages)


def read_tlog(folder, data):
    (folder / "dive.tlog").write_bytes(data)
    return limphome.read_log(HEAVY, folder / "dive.tlog")


WIRING = {f"SERVO{n}_FUNCTION": 32 + n for n in range(1, 9)}
WIRING |= {f"MOT_{n}_DIRECTION": 1 for n in range(1, 9)}


def test_a_tlog_is_unwired_by_its_own_parameters(tmp_path):
    swapped = WIRING | {"SERVO1_FUNCTION": 34, "SERVO2_FUNCTION": 33, "MOT_2_DIRECTION": -1}
    read = read_tlog(tmp_path, tlog(swapped))
    assert read.commands[-1].tolist() == [-0.25, -0.5, 0, 0, 0, 0, 0, 0]
    np.testing.assert_allclose(read.states[-1, 7:], [1, 0, 0, 0, 0, 0.25], atol=1e-6)
    assert not read.notes


def test_a_tlog_without_parameters_takes_the_files_wiring_and_says_so(tmp_path):
    read = read_tlog(tmp_path, tlog({}))
    assert read.commands[-1, :2].tolist() == [0.5, -0.25]
    assert "MOT_n_DIRECTION" in " ".join(read.notes)


def test_a_tlog_outlasts_the_servo_clock_wrapping_and_a_reboot(tmp_path):
    read = read_tlog(tmp_path, tlog(WIRING, boots_s=(4294.0, 20.0)))
    assert len(read.nav_time_s) == 60
    np.testing.assert_allclose(read.command_time_s[1:30], read.nav_time_s[1:30] - 0.05, atol=1e-6)
    assert read.command_time_s[-1] == pytest.approx(read.nav_time_s[-1] - 0.05)


def test_velocity_that_the_autopilot_only_guessed_is_dropped(tmp_path):
    assert np.isnan(read_tlog(tmp_path, tlog(WIRING, flags=167)).states[:, 7:10]).all()


def test_a_tlog_gives_its_imu_in_si_units_and_says_when_it_was_armed(tmp_path):
    def extra(link, ms):
        armed = 128 * (11_000 <= ms < 12_000)
        return [
            link.raw_imu_encode(1000 * ms, 100, 0, -1000, 0, -500, 250, 0, 0, 0),
            link.heartbeat_encode(mavlink.MAV_TYPE_SUBMARINE, 3, armed, 0, 0),
        ]

    read = read_tlog(tmp_path, tlog(WIRING, extra=extra))
    np.testing.assert_allclose(read.imu_time_s, read.nav_time_s, atol=1e-9)
    np.testing.assert_allclose(read.imu[0], [0, -0.5, 0.25, 0.980665, 0, -9.80665])
    assert read.armed_at([0.5, 1.5, 2.5]).tolist() == [False, True, False]
    assert read_tlog(tmp_path, tlog(WIRING)).armed_at([-1.0, 1.0]).all()


@pytest.mark.parametrize("name", ["no-position-motor4-dead.BIN", "no-position-motor4-dead.tlog"])
def test_with_no_dvl_depth_and_the_imu_still_arrive(shared, name):
    log = limphome.read_log(HEAVY, shared / "data/sitl" / name)
    assert np.isnan(log.states[:, [0, 1, 7, 8, 9]]).all()
    assert np.nanmax(log.states[:, 2]) == pytest.approx(4.85, abs=0.1)  # the same dive in both
    np.testing.assert_allclose(log.imu.mean(axis=0), [0, 0, 0, 0, 0, -9.81], atol=0.05)
    assert log.armed_at(log.nav_time_s).sum() / 10 == pytest.approx(225.5, abs=1.5)


def test_short_lists_are_for_a_planar_vehicle_alone(tmp_path):
    paths = tmp_path / "l.csv", tmp_path / "c.toml"
    paths[0].write_text("x,y,yaw,u,v,r,m\n1,2,90,3,4,0.5,0\n1,2,90,3,4,0.5,0\n")
    keys = (
        'frame = "flu"\nperiod_s = 0.1\nposition_m = ["x", "y"]\neuler_deg = ["yaw"]\n'
        'velocity_body = ["u", "v", "r"]\naccelerometer_mps2 = ["x", "y"]\n'
    )
    paths[1].write_text(f"{keys}command = {['m'] * 2}")
    read, half = limphome.read_log("otter", *paths), np.sqrt(0.5)
    np.testing.assert_allclose(read.states[0], [1, -2, 0, half, 0, 0, -half, 3, -4, 0, 0, 0, -0.5])
    np.testing.assert_allclose(read.imu[0], [0, 0, -0.5, 1, -2, -9.80665])
    paths[1].write_text(f"{keys}command = {['m'] * 5}")
    with pytest.raises(InputError, match="position_m has the short list of a planar vehicle"):
        limphome.read_log("girona500", *paths)


@pytest.mark.parametrize("frame", ["frd", "flu"])
def test_a_table_may_have_a_depth_and_no_velocity(tmp_path, frame):
    (tmp_path / "l.csv").write_text("d,o\n3,0\n3,0\n")
    (tmp_path / "c.toml").write_text(
        f'frame = "{frame}"\nperiod_s = 0.1\ndepth_m = "d"\neuler_deg = {["o"] * 3}\n'
        f"rates_rps = {['o'] * 3}\ncommand = {['o'] * 5}"
    )
    read = limphome.read_log("girona500", tmp_path / "l.csv", tmp_path / "c.toml")
    assert read.states[0, 2] == 3
    assert np.isnan(read.states[0, [0, 1, 7, 8, 9]]).all()


def test_another_vehicles_log_is_refused(tmp_path):
    with pytest.raises(InputError, match="6 motors"):
        read_tlog(tmp_path, tlog(WIRING | {"SERVO7_FUNCTION": 0, "SERVO8_FUNCTION": 0}))


@settings(max_examples=40)
@given(st.integers(800, 5000), st.integers(0, 60), st.binary(max_size=60))
def test_damage_to_a_tlog_loses_only_what_is_near_it(tmp_path_factory, at, lost, junk):
    data = tlog(WIRING)
    read = read_tlog(tmp_path_factory.mktemp("tlog"), data[:at] + junk + data[at + lost :])
    assert len(read.nav_time_s) >= 27
    assert (read.commands[:, 0] == 0.5).all()


@pytest.mark.parametrize(("name", "duration_s"), [("small.tlog", 263), ("small.BIN", 24)])
def test_real_ardusub_logs_hold_too_little_motion(shared, tmp_path, name, duration_s):
    log = limphome.read_log(HEAVY, shared / "data/ardusub" / name)
    assert log.duration_s == pytest.approx(duration_s, abs=1)
    found = limphome.identify(HEAVY, log, out=tmp_path / "fitted.toml")
    assert "too little motion" in found.verdict
    assert not list(tmp_path.iterdir())
    assert limphome.replay(HEAVY, log).diagnoses == []
