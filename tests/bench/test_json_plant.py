"""`bench --plant json:HOST:PORT`, against a simulator whose physics is not ours."""

import json
import math
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import json_plant
import numpy as np
import pytest
from json_plant import HEAVE, PORT, STARBOARD, SWAY, JsonPlant, framed

from limphome import InputError, LimphomeError, load_vehicle
from limphome.autopilot.mission import Mission
from limphome.autopilot.route import Route
from limphome.autopilot.supervisor import Decision
from limphome.model.state import euler_from_quaternion
from limphome_hil.bench import bench
from limphome_hil.flight import fly_scenario
from limphome_hil.plants import sitl_json
from limphome_hil.plants.outside import pulse_us
from limphome_hil.rig import open_rig
from limphome_hil.scenario import load_scenario
from vehicles import changed_vehicle

SCENARIO = """
vehicle = "box.toml"
duration_s = 20
[[waypoint]]
position_m = [3, -1, 5]
radius_m = 0.3
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "box.toml").write_text(json_plant.VEHICLE)
    (tmp_path / "trip.toml").write_text(SCENARIO)
    return tmp_path / "trip.toml"


class OpenLoop:
    """Gives one set of commands from a second after it is armed, and keeps what it hears."""

    def __init__(self, vehicle):
        self.route, self.nav, self.imu, self.armed_s = Route(vehicle, Mission()), [], [], math.inf

    def step(self, time_s, measured, board, in_time):
        self.armed_s = min(self.armed_s, time_s if board.armed else math.inf)
        self.nav += measured.nav
        self.imu += measured.imu
        is_on = time_s >= self.armed_s + 0.999
        return Decision(is_on * np.array([0.5, 0.25, -0.5, 1.0]), "travelling", [])


def fly_open_loop(path, plant, **keys):
    scenario = load_scenario(path).changed(**{"duration_s": 2} | keys)
    pilot = OpenLoop(scenario.vehicle)
    with (
        plant,
        open_rig(scenario.vehicle.wiring, in_process=True) as rig,
        closing(sitl_json.SitlLink(*sitl_json.parse_plant(plant.address), print)) as link,
    ):
        return pilot, fly_scenario(scenario, pilot, rig, outside=link).truth


def assert_follows(truth, plant, origin_s=0.0):
    track = np.array(plant.track)
    rows = np.abs(track[:, 0] - origin_s - truth.time_s[:, None]).argmin(axis=1)
    assert truth.time_s == pytest.approx(track[rows, 0] - origin_s, abs=1e-5)
    assert truth.states[:, :3] == pytest.approx(track[rows, 1:4])
    assert euler_from_quaternion(truth.states[:, 3:7])[:, 2] == pytest.approx(track[rows, 4])
    assert truth.time_s[-1] == pytest.approx(2.0, abs=plant.step_s or 1e-6)


def test_the_command_flies_a_mission_and_writes_every_output(path):
    with JsonPlant() as plant:
        arguments = [
            "bench",
            path,
            "--plant",
            plant.address,
            "--out",
            path.parent / "out",
            "--json",
        ]
        command = [sys.executable, "-m", "limphome_cli", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    result, out = json.loads(done.stdout), path.parent / "out"
    assert (done.returncode, result["arrived"], result["diagnoses"]) == (0, True, [])
    assert result["final_distance_m"] == pytest.approx(
        math.dist(plant.position, [3, -1, 5]), abs=1e-3
    )
    states, forces = (
        np.loadtxt(out / name, delimiter=",", skiprows=1) for name in ("states.csv", "forces.csv")
    )
    assert states[0, 1:4] == pytest.approx([1, -2, 4])
    assert len(forces) == len(states) == 401
    assert np.isfinite(forces).all()
    assert "another simulator" in (out / "report.html").read_text(encoding="utf-8")
    assert (out / "run.mcap").stat().st_size > 1000


def test_pulses_go_out_by_channel_as_the_pins_give_them(path):
    plant = JsonPlant()
    fly_open_loop(path, plant)
    pulses = np.array(plant.pulses)
    expected = np.full(16, 1500)
    expected[[PORT, STARBOARD, SWAY, HEAVE]] = 1700, 1400, 1300, 1900
    assert {tuple(row) for row in pulses[:, 1:]} == {(1500,) * 16, tuple(expected)}
    # The ESC's next pulse comes within its period of 20 ms.
    assert 1.0 < pulses[pulses[:, 1 + HEAVE] > 1500, 0][0] <= 1.0251


@pytest.mark.parametrize("step_s", [0.001, 0.004, 0.02, 0.03, 0.05, 0.08])
@pytest.mark.parametrize("clock_s", [0.0, 2500.0])
def test_it_follows_a_plant_that_keeps_its_own_time(path, step_s, clock_s):
    plant = JsonPlant(step_s, clock_s, euler=bool(clock_s))
    _, truth = fly_open_loop(path, plant)
    assert_follows(truth, plant, step_s if clock_s else 0.0)
    assert len(truth.force_n) == len(truth.commands) == len(truth.time_s)


def test_the_plants_state_and_imu_reach_the_daemon_with_only_the_nav_keys_added(path):
    plant, world = JsonPlant(), {"water": "rough", "nav_noise": 0.0, "nav_delay_s": 0.2}
    pilot, truth = fly_open_loop(path, plant, world=world, duration_s=4)
    last = pilot.nav[-1]
    assert 3.6 <= last.time_s - pilot.armed_s <= 3.751
    row = np.abs(truth.time_s - (last.time_s - pilot.armed_s)).argmin()
    assert last.state == pytest.approx(truth.states[row])
    # In body axes: 30 × (0.25 + 0.0625) N ahead, against 40 N s/m, while it turns and sways.
    speed_mps = math.hypot(*last.state[7:9])
    assert speed_mps == pytest.approx(math.hypot(*plant.velocity[:2]), rel=0.03)
    assert last.state[7] > 0.1 > -0.1 > last.state[8]
    assert pilot.imu[-1].gyro_rps == pytest.approx([0, 0, 0.25 * 30 * 0.1875 / 6], abs=0.005)
    assert pilot.imu[-1].accel_mps2[2] == pytest.approx(-9.81, abs=0.05)


def halves(plant, state):
    return [framed(state)[:40], framed(state)[40:]]


HABITS = {
    "resends while idle": {"answer": lambda plant, state: [framed(state)] * 3},
    "optional fields": {
        "answer": lambda plant, state: [
            framed(state | {"no_time_sync": True, "rng_1": 2, "attitude": [1, 1, 1], "rc": {}})
        ]
    },
    "no newlines": {"answer": lambda plant, state: [framed(state).strip()]},
    "a C string": {"answer": lambda plant, state: [framed(state) + b"\0"]},
    "in two datagrams": {"answer": halves},
    "junk between": {"answer": lambda plant, state: [b"hello\xff\n", framed(state)]},
    "loses packets": {"hears": lambda plant: plant.packets % 70},
    "loses replies": {"answer": lambda plant, state: [framed(state)] * bool(plant.packets % 70)},
    "loses a reply, and ignores repeats": {
        "answers_repeats": False,
        "answer": lambda plant, state: [framed(state)] * (plant.packets != 99),
    },
}


@pytest.mark.parametrize("habit", HABITS)
def test_simulators_habits_change_nothing(path, habit):
    plant, plain = JsonPlant(**HABITS[habit]), JsonPlant()
    assert_follows(fly_open_loop(path, plant)[1], plant)
    fly_open_loop(path, plain)
    assert plant.track == plain.track


def later(change):
    return lambda plant, state: change(state) if plant.packets > 20 else [framed(state)]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda plant, state: [], "no simulator answers at 127.0.0.1"),
        (later(lambda state: []), "has stopped, at 0.1 s"),
        (lambda plant, state: [b"\x00\x01binary\n"], "it is not JSON"),
        (lambda plant, state: [b"[" * 5000 + b"\n"], "it is not JSON"),
        (lambda plant, state: [framed(state)[:50]], "cut short"),
        (lambda plant, state: [framed([1])], "not a JSON object"),
        (lambda plant, state: [framed(state | {"imu": 3})], "it has no imu.gyro"),
        (lambda plant, state: [framed(state | {"position": "abc"})], "not 3 finite numbers"),
        (later(lambda state: [framed(state | {"velocity": [math.nan] * 3})]), "its velocity is"),
        (later(lambda state: [framed(state | {"quaternion": [0] * 4})]), "quaternion is 0 long"),
        (later(lambda state: [framed(state | {"timestamp": 0})]), "leaps from 0.1 to 0 s"),
        (later(lambda state: [framed(state | {"timestamp": 9})]), "leaps from 0.1 to 9 s"),
    ],
)
def test_a_plant_that_is_absent_dies_or_sends_junk_is_named(path, monkeypatch, answer, words):
    monkeypatch.setattr(sitl_json, "GIVES_UP_S", 0.4)
    monkeypatch.setattr(sitl_json, "_GIVES_UP_ON_JUNK_S", 0.1)
    with pytest.raises(LimphomeError, match=words):
        fly_open_loop(path, JsonPlant(answer=answer))


@pytest.mark.parametrize(
    ("fault", "pulse"),
    [
        ({"kind": "dead"}, 1500),
        ({"kind": "reversed"}, 1600),
        ({"kind": "weak", "gain": 0.25}, 1450),
        ({"kind": "stuck", "force_n": 30}, 1100),
    ],
)
def test_a_scenarios_fault_acts_on_the_pulses(path, fault, pulse):
    plant = JsonPlant()
    fly_open_loop(path, plant, fault=[fault | {"at_s": 1.5, "thruster": "starboard"}])
    assert [plant.pulses[row][1 + STARBOARD] for row in (280, -1)] == [1400, pulse]
    assert plant.pulses[-1][1 + PORT] == 1700


@pytest.mark.parametrize(
    ("plant", "keys", "words"),
    [
        ("gazebo:world.sdf", {}, "cannot start Gazebo"),
        ("127.0.0.1:9002", {}, "Write json:HOST:PORT"),
        ("json:127.0.0.1:70000", {}, "Write json:HOST:PORT"),
        ("json:127.0.0.1:9", {"disturbance": [{"at_s": 1, "kind": "wall"}]}, "only that simulator"),
        (
            "json:127.0.0.1:9",
            {"fault": [{"at_s": 1, "thruster": "port", "kind": "stuck", "force_n": 40}]},
            "no pulse gives port that force",
        ),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_is_sent(path, plant, keys, words):
    with pytest.raises(InputError, match=words):
        bench(load_scenario(path).changed(**keys), plant=plant)


def test_dshot_and_valves_are_put_on_the_scale_of_pulses():
    dshot = changed_vehicle(load_vehicle("girona500"), {"output": "dshot300"}).wiring.outputs[0]
    assert [pulse_us(dshot, command) for command in (-1, 0, 0.5)] == [1100, 1500, 1700]
    assert pulse_us(replace(dshot, inverted=True), 0.5) == 1300
    valve = load_vehicle("atmos").wiring.outputs[0]
    assert [pulse_us(valve, duty) for duty in (0, 0.25, 1)] == [1500, 1600, 1900]
