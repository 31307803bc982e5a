"""Our image on an emulated RP2040, judged by its pins in emulated time. `-s` prints the figures."""

import itertools
import os
import random
import select
import statistics
import threading
from functools import partial

import pytest

from board_kit import RawHost, pico_image, wiring_of
from limphome.board import bundle, flash
from limphome.errors import InputError
from limphome_hil.rig import open_rig
from limphome_hil.rig.driver import BoardDriver
from limphome_hil.rig.emulator_rig import boot_image, wait_for_firmware
from limphome_hil.rig.tap import Tap
from limphome_hil.rig.virtual.chip import LEVEL
from limphome_wire import messages

VALVE = {"output": "valve"}
EDGE_US = 0.1  # the emulator stamps an edge at the end of the CPU instruction under way


class PicoHost(RawHost):
    """A raw host with a logic analyser on every output."""

    def __init__(self, *thrusters, **board):
        super().__init__(open_rig(wiring_of(*thrusters, **board), port=pico_image()))
        self.pico = self.rig.pico
        self.edges = [[] for _ in thrusters]
        for pin, edges in enumerate(self.edges):
            self.pico.watch(pin, lambda *edge, edges=edges: edges.append(edge))

    def send(self, data, then_ms=5):
        return super().send(data, then_ms)

    def look(self):
        super().look().wait(5)
        return self

    def pulses_us(self, pin, since_ns=0):
        """(start, width) of each whole pulse."""
        return [
            (rose_ns / 1000, (fell_ns - rose_ns) / 1000)
            for (rose_ns, high), (fell_ns, _) in itertools.pairwise(self.edges[pin])
            if high and rose_ns >= since_ns
        ]


def test_pulses_are_within_a_microsecond_on_sixteen_channels():
    keys = [
        {"rate_hz": (50, 100, 333, 400)[n // 4], "neutral_us": 1490 + 2 * n, "inverted": n % 3 == 0}
        for n in range(16)
    ]
    host, chance, worst_us = PicoHost(*keys).arm(), random.Random(0), 0
    mixed = [[chance.randint(-2000, 2000) for _ in range(16)] for _ in range(4)]
    for values in [[0] * 16, [2000] * 16, [-2000] * 16, *mixed]:
        host.send(host.setpoint(values), 70)
        for pin, (key, value) in enumerate(zip(keys, values, strict=True)):
            end_us = 1900 if (value > 0) != key["inverted"] else 1100
            wanted_us = key["neutral_us"] + abs(value) / 2000 * (end_us - key["neutral_us"])
            (before_us, _), (start_us, width_us) = host.pulses_us(pin)[-2:]
            worst_us = max(worst_us, abs(width_us - wanted_us))
            assert start_us - before_us == pytest.approx(1e6 / key["rate_hz"], abs=1)
    print(f"worst pulse error {worst_us:.2f} µs")
    assert worst_us < 1


def test_dshot_frames_decode_to_the_reference_vectors():
    rates = (150, 300, 600)
    host = PicoHost(*[{"output": f"dshot{rate}"} for rate in rates])
    host.arm().wait(40)
    for value in (-1, -1997, -2000, 1, 2000):
        host.send(host.setpoint([value] * 3), 10)
    for pin, rate in enumerate(rates):
        bit_us, frames, last_us = 1000 / rate, [], 0
        for start_us, width_us in host.pulses_us(pin):
            if start_us - last_us > 2 * bit_us:
                frames.append("")
            else:
                assert start_us - last_us == pytest.approx(bit_us, abs=EDGE_US)
            last_us, one = start_us, width_us > bit_us / 2
            assert width_us == pytest.approx(bit_us * (0.75 if one else 0.375), abs=EDGE_US)
            frames[-1] += "01"[one]
        assert {len(frame) for frame in frames[1:-1]} == {16}
        sent = [frame for frame, _ in itertools.groupby(int(bits, 2) for bits in frames[1:-1])]
        assert sent == [0x0000, 0x0154, 0x0000, 0x0606, 0x82C6, 0x82E4, 0x830B, 0xFFEE]


def test_valves_telemetry_and_the_kill_switch():
    host = PicoHost(VALVE, VALVE, {"output": "dshot300"}, kill_switch_pin=22, telemetry_pin=17)
    driver = BoardDriver(host.rig)
    driver.arm()
    host.rig.set_telemetry([None, None, (3000, 12.34, 16)])
    driver.run([0.5, 0.05, 0], 0.4)
    assert driver.status.telemetry[2] == (3000, 12.34, 16, 25)
    long_us, short_us = ([width for _, width in host.pulses_us(pin)] for pin in (0, 1))
    print(f"valve pulses for 25000 µs: {min(long_us):.0f} to {max(long_us):.0f};", end=" ")
    print(f"for a minimum of 5000 µs: {min(short_us):.0f} to {max(short_us):.0f}")
    assert statistics.mean(long_us) == pytest.approx(25_000, abs=300)
    assert min(short_us) >= 5000
    assert sum(short_us) == pytest.approx(0.05 * 400_000, abs=8000)
    driver.run([1, 1, 1], 0.1)
    host.rig.set_kill_switch(True)
    killed_ns = host.pico.now_ns
    assert driver.run([1, 1, 1], 0.1) == [0, 0, 0]
    assert driver.status.killed
    assert host.edges[0][-1][0] - killed_ns < 3e6


def stop_reading(pico):
    """The host leaves USB transfers from the board untaken, so the board's buffer fills."""
    usb = pico.mcu.usb_ctrl
    finish = usb._indicate_buffer_ready
    usb._indicate_buffer_ready = lambda endpoint, out: out and finish(endpoint, out)


@pytest.mark.parametrize("reading", [True, False])
def test_b1_neutral_comes_by_the_deadline_even_if_the_host_has_stopped_reading(reading):
    host = PicoHost({}, {}, {"rate_hz": 400}, VALVE).arm()
    if not reading:
        stop_reading(host.pico)
    host.replies.clear()
    for value in range(1960, 2001):
        host.send(host.setpoint([value] * 4))
    assert len(host.replies) == 41 if reading else len(host.replies) <= 2
    lost_ns = host.pico.now_ns - 5e6
    host.wait(300)
    for pin, period_ms in ((0, 20), (2, 2.5)):
        pulses = host.pulses_us(pin, lost_ns + 25e6)
        assert pulses[0][1] == pytest.approx(1900, abs=1)
        last_ms = max(start for start, width in pulses if width > 1501) / 1000 - lost_ns / 1e6
        print(f"last pulse of thrust starts at {last_ms:.1f} ms, with a period of {period_ms} ms")
        assert 245 - period_ms < last_ms <= 250
        assert pulses[-1][1] == pytest.approx(1500, abs=1)
    closed_ns, high = host.edges[3][-1]
    print(f"valve closes at {(closed_ns - lost_ns) / 1e6:.1f} ms")
    assert not high
    assert closed_ns - lost_ns <= 250e6


@pytest.mark.parametrize("seconds", [0.7, pytest.param(10, marks=pytest.mark.slow)])
def test_400_eight_channel_commands_a_second(seconds):
    """From a frame's arrival on USB to the write of its last channel's compare register."""
    host = PicoHost(*[{"rate_hz": 400}] * 8).arm()
    last_slice, applied_ns, sent_ns = host.pico.mcu.pwm.channels[3], [], []
    write = last_slice.write_register

    def noting(offset, value):
        if offset == 0x0C and value >> 16 != last_slice.cc >> 16:
            applied_ns.append(host.pico.now_ns)
        write(offset, value)

    last_slice.write_register = noting
    chance = random.Random(0)
    for count in range(round(400 * seconds)):
        sent_ns.append(host.pico.now_ns)
        values = [chance.randint(10, 2000) * (-1) ** count for _ in range(8)]
        host.send(host.setpoint(values), 2.5)
    host.wait(30)
    delays_ms = sorted((b - a) / 1e6 for a, b in zip(sent_ns, applied_ns, strict=True))
    median_ms, late = statistics.median(delays_ms), sum(delay > 1.5 for delay in delays_ms)
    print(
        f"{len(delays_ms)} applied: median {median_ms:.2f} ms, worst {delays_ms[-1]:.1f} ms,",
        end="",
    )
    print(f" {late} over 1.5 ms")
    assert median_ms < 1.5
    assert delays_ms[-1] < 20


def test_the_probe_measures_pulses_within_two_microseconds():
    """The edges of one emulated Pico are played into another."""
    thrusters = [{"rate_hz": 50 if n < 4 else 400} for n in range(14)] + [VALVE] * 2
    host, chance = PicoHost(*thrusters).arm(), random.Random(0)
    for spread in (2000, 10, 2000, 0):  # with little spread, many pins fall almost at once
        host.send(host.setpoint([chance.randint(0, spread) for _ in range(16)]), 70)
    probe = boot_image(None, pico_image())
    wait_for_firmware(probe)
    tap = Tap(host.rig.wiring)
    probe.run(0.03)
    shift_ns = 1e6 - min(edges[0][0] for edges in host.edges if edges)
    alarms = []
    for pin, edges in enumerate(host.edges):
        for time_ns, high in edges:
            alarms.append(probe.clock.create_alarm(partial(probe.drive, pin, high)))
            alarms[-1].schedule(time_ns + shift_ns)
    probe.run(0.305)  # 15 ms past the last edge: it must keep up, not just catch up
    signals, errors_us = tap.feed(probe.read()), []
    print(f"{tap._next_index} samples")
    for pin in range(16):
        seen = [signal for signal in signals if signal[1] == pin and signal[2]]
        if seen[0][2] == LEVEL:
            widths_us = [b[0] - a[0] for a, b in itertools.pairwise(seen) if a[3]]
        else:
            widths_us = [signal[3] / 1000 for signal in seen]
        pairs = zip(widths_us, host.pulses_us(pin), strict=True)
        errors_us += [abs(width_us - true_us) for width_us, (_, true_us) in pairs]
    print(f"{len(errors_us)} pulses: worst error {max(errors_us):.2f} µs")
    assert max(errors_us) < 2


def test_b3_from_boot_on_it_is_neutral_and_no_byte_reaches_the_prompt():
    pico = boot_image(wiring_of({"neutral_us": 1520}, VALVE), pico_image())
    servo, valve = [], []
    pico.watch(0, lambda time_ns, high: servo.append(time_ns))
    pico.watch(1, lambda time_ns, high: valve.append(time_ns))
    pico.run_until(lambda: pico.usb_connections)
    for _ in range(500):
        pico.write(b"\x03")
        pico.run(0.0004)
    pico.write(b"\r\x03\x03\r\x01\x04\x02" + bytes(range(256)))
    pico.run(0.05)
    assert pico.read() == b""
    wait_for_firmware(pico)
    print(f"first neutral pulse at {servo[0] / 1e6:.0f} ms")
    widths_us = {round((b - a) / 1000) for a, b in zip(servo[::2], servo[1::2], strict=False)}
    assert (widths_us, valve, pico.usb_connections) == ({1520}, [], 1)


@pytest.mark.parametrize(
    ("trouble", "neutral_by_ms", "reason"),
    [
        ("raise MemoryError", 10, messages.REASON_EXCEPTION),
        ("while True: pass", 275, messages.REASON_WATCHDOG),
    ],
)
def test_an_exception_ends_in_neutral_and_a_hang_in_a_reset(
    monkeypatch, trouble, neutral_by_ms, reason
):
    sabotage = f"""
from limphome_fw.guard import Guard
admit = Guard.admit
def troubled(guard, session, time_ms):
    if time_ms == 60:
        {trouble}
    return admit(guard, session, time_ms)
Guard.admit = troubled
"""
    files = bundle.firmware_files
    monkeypatch.setattr(
        bundle,
        "firmware_files",
        lambda *args: files(*args) | {"main.py": sabotage.encode() + files(*args)["main.py"]},
    )
    host = PicoHost({"rate_hz": 400}, VALVE).arm()
    host.send(host.setpoint([2000, 2000]), 50)
    start_ns = host.pico.now_ns
    host.send(host.setpoint([2000, 2000]), 850)
    thrust_us = [start for start, width in host.pulses_us(0) if width > 1501]
    assert 0 < max(thrust_us) - start_ns / 1000 + 2500 < neutral_by_ms * 1000
    assert host.edges[1][-1][0] - start_ns < neutral_by_ms * 1e6
    assert host.pico.usb_connections == 1 + (reason == messages.REASON_WATCHDOG)
    assert host.pulses_us(0)[-1][1] == pytest.approx(1500, abs=1)
    assert (host.look().armed, host.reason) == (False, reason)


@pytest.mark.slow
def test_flash_replaces_the_firmware_of_a_board_that_has_been_armed(monkeypatch):
    import tty

    for name in ("ANSWER_TIMEOUT_S", "REBOOT_TIMEOUT_S"):  # the emulator is slow
        monkeypatch.setattr(flash, name, 60)
    host = PicoHost({}).arm()
    host.send(host.frame(messages.STOP))
    pico, done = host.pico, threading.Event()
    far_end, near_end = os.openpty()
    tty.setraw(near_end)

    def cable():
        while not done.is_set():
            if select.select([far_end], [], [], 0)[0]:
                pico.write(os.read(far_end, 4096))
            pico.run(0.001)
            os.write(far_end, pico.read())

    thread = threading.Thread(target=cable)
    thread.start()
    try:
        with pytest.raises(InputError, match="one PWM output"):
            flash.flash_board(wiring_of({}, {"pin": 16}), os.ttyname(near_end))
        assert round(host.pulses_us(0)[-1][1]) == 1500
        pico_done = flash.flash_board(wiring_of({"neutral_us": 1520}), os.ttyname(near_end), print)
    finally:
        done.set()
        thread.join()
    pico.run(0.1)
    assert pico_done.model == "pico"
    assert {round(width) for _, width in host.pulses_us(0)[-3:]} == {1520}
