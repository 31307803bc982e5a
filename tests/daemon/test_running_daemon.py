"""The real process on the clock. Times are measured in tests/benchmarks/realtime.py."""

import gc
import json
import multiprocessing
import random
import signal
import socket
import threading
import time
from contextlib import suppress

import pytest
from numba.core.dispatcher import Dispatcher
from rehearsal_kit import calm_scenario, rehearsal, wait_for
from station_kit import Lockstep, scenario_of

import limphome
from limphome.autopilot.supervisor import Autopilot
from limphome.autopilot.warm_up import warm_up
from limphome.board.serial_port import SerialPort
from limphome.records.run import read_run
from limphome_hil.bench import bench as run_bench
from limphome_wire.frames import FrameReader, decode
from limphome_wire.messages import SETPOINT, STOP, host_frames


def stays_neutral(bench, for_s=1.0):
    wait_for(lambda: bench.thrust == 0, "neutral")
    since_s = time.perf_counter()
    time.sleep(for_s)
    return not any(thrust for at_s, thrust in list(bench.outputs) if at_s > since_s)


def flood(bench, for_s):
    """Garbage, oversized and endless input on the navigation port, the socket and the cable."""
    chance, keys = random.Random(1), bench.simulator.navigation
    dds_ports = [7410 + 250 * keys.domain + offset for offset in range(4)]
    ports = dds_ports if keys.source == "ros2" else [keys.endpoint.port]
    junk = [chance.randbytes(size) for size in (0, 1, 40, 1500, 60000)]
    junk += [b"\xfe" * 2000, b"[" * 2000, b"RTPS\x02\x03" + junk[3], b'{"position_m": [1e9]}']
    until_s = time.monotonic() + for_s
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        while time.monotonic() < until_s:
            for data in junk * 5:
                sender.sendto(data, ("127.0.0.1", chance.choice(ports)))
            with socket.socket(socket.AF_UNIX) as caller, suppress(OSError):
                caller.setblocking(False)
                caller.connect(str(bench.socket))
                caller.send(chance.choice([*junk, b'{"command": "status"}\n' * 500]))
            bench.simulator.cable.noise = chance.randbytes(200)
            time.sleep(0.005)


def test_a_rough_day():
    """One daemon through all that can be done to it, since each start costs seconds."""
    with (
        rehearsal(calm_scenario(waypoint=[]), "mavlink") as bench,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(str(bench.folder / "notify"))
        systemd.settimeout(60)
        bench.start({"NOTIFY_SOCKET": str(bench.folder / "notify"), "WATCHDOG_USEC": "1000000"})
        assert systemd.recv(99) == b"READY=1"
        assert b"WATCHDOG=1" in iter(lambda: systemd.recv(99), b"")
        flood(bench, 1.0)
        assert not bench.simulator.cable.has_armed

        bench.push()
        bench.on_simulator(bench.simulator.cable.unplug)
        bench.until(lambda told: not told["board"]["connected"])
        bench.on_simulator(bench.simulator.cable.plug_in)
        assert not bench.until(lambda told: told["board"]["connected"])["armed"]
        assert stays_neutral(bench, 0.5)

        bench.push()
        bench.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: bench.thrust == 0, "neutral")
        bench.process.send_signal(signal.SIGCONT)
        assert stays_neutral(bench, 0.5)

        bench.push()
        bench.process.terminate()
        assert bench.process.wait(60) == 0
        assert stays_neutral(bench, 0.1)
        run = read_run(bench.log)
        assert run.is_finished
        assert run.setup["configuration"]["navigation"]["source"] == "mavlink"
        assert "arm" in [request["command"] for request in run.requests]
        assert not bench.socket.exists()


def test_an_error_in_the_loop_sends_stop(monkeypatch):
    step = Autopilot.step

    def failing(self, time_s, samples, board, *rest):
        if bench.thrust > 0.9 and board.armed and any(board.applied):
            raise ZeroDivisionError
        return step(self, time_s, samples, board, *rest)

    def keep_arming():
        while not over.wait(0.2):
            with suppress(limphome.LimphomeError):
                bench.client.arm()

    sent, over = [], threading.Event()
    monkeypatch.setattr(Autopilot, "step", failing)
    write = SerialPort.write
    monkeypatch.setattr(
        SerialPort, "write", lambda port, data: (sent.append(data), write(port, data))
    )
    with rehearsal(in_process=True) as bench:
        operator = threading.Thread(target=keep_arming)
        operator.start()
        try:
            with pytest.raises(ZeroDivisionError):
                limphome.run(bench.configure())
        finally:
            over.set()
            operator.join()
        frames = FrameReader(host_frames(5)).feed(b"".join(sent))
        assert [decode(frame)[0] for frame in frames][-2:] == [SETPOINT, STOP]
        assert stays_neutral(bench, 0.1)
        assert read_run(bench.log).is_finished


@pytest.mark.slow
@pytest.mark.parametrize("navigation", ["mavlink", "ros2", "json"])
def test_floods_and_a_rebooting_source_under_way(navigation):
    with rehearsal(calm_scenario(waypoint=[]), navigation) as bench:
        bench.start()
        flood(bench, 3.0)
        assert not bench.simulator.cable.has_armed
        bench.until(lambda told: not told["navigation"]["problem"])
        bench.arm()
        flood(bench, 8.0)
        print(navigation, {key: bench.client.status()[key] for key in ("timing", "navigation")})
        assert bench.client.status()["armed"]
        assert bench.simulator.world.plant.state[:3] == pytest.approx([0, 0, 5], abs=0.8)
        bench.client.goto((6, 0, 5))
        wait_for(lambda: bench.thrust > 0.5, "thrust")
        bench.on_simulator(lambda: bench.simulator.feed.reboot(bench.simulator.clock() + 6))
        bench.until(lambda told: told["mode"] == "blind")
        assert stays_neutral(bench, 2.0)
        told = bench.until(lambda told: told["mode"] == "holding", 60)
        assert told["navigation"]["restarts"] == 1
        assert {thruster["state"] for thruster in told["thrusters"]} <= {
            "sound",
            "untested",
            "suspect",
        }


@pytest.mark.slow
def test_a_full_disk_stops_the_log_and_not_the_vehicle():
    with rehearsal(calm_scenario(waypoint=[{"position_m": [4, 0, 5]}])) as bench:
        bench.start(before=["prlimit", "--fsize=20000"]).arm()
        assert bench.until(lambda told: told["log"]["problem"])["mode"] == "travelling"
        assert bench.until(lambda told: told["mode"] == "holding")["armed"]
        bench.process.send_signal(signal.SIGINT)
        assert bench.process.wait(60) == 0
        assert "The log has stopped" in bench.said
        assert len(read_run(bench.log).time_s) > 10


@pytest.mark.slow
def test_s1_doctor_names_both_mistakes():
    with rehearsal() as bench:
        advance = bench.simulator.rig.advance

        def miswired(duration_s):
            port, starboard, sway, *heave = advance(duration_s)
            return [starboard, port, -sway, *heave]

        bench.simulator.rig.advance = miswired
        refused = limphome.doctor(bench.configure(), pulse=True)
        assert not bench.simulator.cable.has_armed
        assert any("needs your yes" in each.text for each in refused)
        found = limphome.doctor(bench.configure(), pulse=True, confirm=lambda question: True)
        assert [(each.kind, *each.thrusters) for each in found if each.level == "problem"] == [
            ("swapped", "surge-port", "surge-starboard"),
            ("reversed", "sway"),
        ]
        assert stays_neutral(bench)


@pytest.mark.slow
def test_watch_mode_as_a_process():
    fault = [{"at_s": 12, "thruster": "surge-port", "kind": "dead"}]
    with rehearsal(calm_scenario(fault=fault), "mavlink", watch=True) as bench:
        bench.start()
        with pytest.raises(limphome.LimphomeError, match="only watches"):
            bench.client.arm()
        wait_for(lambda: "limphome: surge-port is dead" in [e.text for e in bench.events], "it", 60)
        print(bench.events)
        assert bench.client.status()["thrusters"][0]["state"] == "dead"


@pytest.mark.slow
@pytest.mark.parametrize("navigation", [None, "mavlink", "px4", "ros2", "json"])
def test_the_bench_in_real_time(navigation):
    scenario = calm_scenario(waypoint=[{"position_m": [1.5, 0, 5], "radius_m": 0.8}], duration_s=9)
    assert run_bench(scenario, realtime=True, navigation=navigation).arrived


@pytest.mark.slow
@pytest.mark.parametrize("vehicle", ["girona500", "bluerov2-heavy"])
def test_no_kernel_is_compiled_after_the_warm_up(vehicle):
    """In a fresh process: in this one, other tests have compiled them all."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(kernels_first_used_under_way, [vehicle]) == set()


def kernels_first_used_under_way(vehicle):
    def kernels():
        found = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
        return {(each.__name__, str(types)) for each in found for types in each.overloads}

    names = limphome.load_vehicle(vehicle).thruster_names
    fault = [
        {"at_s": 4, "thruster": names[0], "kind": "dead"},
        {"at_s": 14, "thruster": names[3], "kind": "stuck", "force_n": 10},
    ]
    scenario = scenario_of(vehicle, fault=fault, limits={"max_depth_m": 9, "max_tilt_deg": 30})
    warm_up(scenario.vehicle, scenario.file.planner)
    bench = Lockstep(scenario)
    bench.world.warm_up()
    warm = kernels()
    bench.ask("arm")
    bench.ask("demand", force_n=[10, 0, 0])
    bench.run(0.5)
    bench.ask("goto", position_m=[15, 0, 5])
    bench.run(25.0)
    for name in names:
        bench.ask("lock", thruster=name)
        bench.run(10.0)
    return kernels() - warm


@pytest.mark.slow
def test_the_longest_missions_load_under_way():
    places = [(44 + n * 1e-8, 9.0, -5) for n in range(10_000)]
    items = [
        {"type": "SimpleItem", "command": 16, "frame": 3, "params": [0, 0, 0, None, *place]}
        for place in places
    ]
    with rehearsal(calm_scenario(limits={"max_depth_m": 9}), "mavlink") as bench:
        (bench.folder / "a.plan").write_text(json.dumps({"mission": {"items": items}}, indent=4))
        (bench.folder / "a.toml").write_text("[[waypoint]]\nposition_m = [30, 0, 5]\n" * 10_000)
        bench.start().until(lambda told: told["navigation"]["origin"])
        bench.arm()
        for name in ("a.plan", "a.toml"):
            assert bench.client.load_mission(bench.folder / name)["waypoints"] == 10_000
        time.sleep(1.0)
        print(bench.client.status()["timing"])
        assert bench.client.status()["armed"]
