"""The flashed files on real MicroPython, with a Pico's heap and a 30-bit clock that wraps."""

import collections
import itertools
import platform
import random
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from board_kit import RawHost, micropython, wiring_of
from limphome_hil.rig.virtual_rigs import MicroPythonRig
from limphome_wire import messages

WRAP_US = 2_000_000  # when the virtual board's clock first wraps
NATIVE = pytest.param(
    "x64", marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
)
MIXED = wiring_of({"rate_hz": 400}, {"output": "dshot300"}, {"output": "valve"}, kill_switch_pin=22)
EIGHT = wiring_of(*[{}] * 8)


@dataclass
class Made:
    frame: bytes
    kind: int
    session: int
    made_us: int
    value: int = 0


class Abuse(RuleBasedStateMachine):
    """Frames are made by an honest host, then held, repeated, reordered or damaged at will.

    The judge knows nothing of the firmware's bookkeeping. It works out the most that the
    promises allow, and the pins may show that or neutral.
    """

    def __init__(self, architecture, seen):
        super().__init__()
        self.host = RawHost(MicroPythonRig(MIXED, False, 1, micropython(), architecture))
        self.seen = seen
        self.made = []
        self.spent_sessions = set()
        self.killed = False
        self.forbid()

    def teardown(self):
        self.host.rig.close()

    def forbid(self):
        self.arming = None
        self.allowed = 0

    def make(self, kind, frame, value=0):
        self.made.append(Made(frame, kind, self.host.session, self.host.now_us, value))
        return self.made[-1]

    def deliver(self, made):
        host = self.host
        self.expire()
        host.send(made.frame, 0)
        held_us = host.now_us - made.made_us
        if made.kind == messages.STOP:
            self.forbid()
        elif made.kind == messages.ARM and host.armed and made.session == host.session:
            if held_us < 250_000 and made.session not in self.spent_sessions and not self.killed:
                self.forbid()
                self.arming, self.armed_us, self.arming_held_us = made, host.now_us, held_us
                self.newest, self.until_us = made, host.now_us + 250_000
            self.spent_sessions.add(made.session)
        elif made.kind == messages.SETPOINT and self.arming and host.applied[0] == made.value:
            # Delay is judged against that of the arming, with 1% for the clocks' drift.
            slack_us = self.arming_held_us + (host.now_us - self.armed_us) / 100 + 1000
            timely = held_us <= 100_000 + slack_us
            if (
                made.session == self.arming.session
                and timely
                and made.made_us > self.newest.made_us
            ):
                self.newest, self.allowed = made, made.value
                self.until_us = min(host.now_us, made.made_us + slack_us) + 250_000

    def expire(self):
        if self.arming and self.host.now_us >= self.until_us:
            self.forbid()

    @initialize(before_wrap_ms=st.integers(1, 400))
    def boot(self, before_wrap_ms):
        self.host.wait(WRAP_US / 1000 - before_wrap_ms)
        self.drive(2)

    @rule(cycles=st.integers(1, 6))
    def drive(self, cycles):
        """What the link does, so that the abuse meets a board with thrust on."""
        self.prepare()
        self.arm(hold=False)
        for _ in range(cycles):
            self.host.wait(50)
            self.setpoint(hold=False)

    @rule()
    def prepare(self):
        self.deliver(self.make(messages.PREPARE, self.host.frame(messages.PREPARE)))

    @rule(hold=st.booleans())
    def arm(self, hold):
        made = self.make(messages.ARM, self.host.arm_frame())
        if not hold:
            self.deliver(made)

    @rule(hold=st.booleans())
    def setpoint(self, hold):
        self.host.wait(1)
        value = 2 * (len(self.made) + 1)  # each is told from all others by its value
        made = self.make(messages.SETPOINT, self.host.setpoint([value, value, 2000]), value)
        if not hold:
            self.deliver(made)

    @rule(ms=st.sampled_from([60, 95, 120, 190, 245, 255, 400]), arming=st.booleans())
    def buffer(self, ms, arming):
        if arming:
            self.stop()
            self.prepare()
            self.arm(hold=True)
        else:
            self.drive(1)
            self.setpoint(hold=True)
        self.host.wait(ms)
        self.deliver(self.made[-1])
        if arming:
            self.setpoint(hold=False)

    @rule(back=st.integers(1, 300))
    def setpoint_of_an_old_session_at_the_right_time(self, back):
        self.setpoint(hold=True)
        made = self.made[-1]
        made.session = self.made[-back:][0].session
        made.frame = self.host.setpoint([made.value, made.value, 2000], session=made.session)
        self.deliver(made)

    @rule()
    def stop(self):
        self.deliver(self.make(messages.STOP, self.host.frame(messages.STOP)))

    @rule(back=st.integers(1, 12) | st.integers(1, 300), count=st.integers(1, 8))
    def replay(self, back, count):
        for made in self.made[-back:][:count]:
            self.deliver(made)

    @rule(bit=st.integers(0, 150), junk=st.binary(max_size=40))
    def damage(self, bit, junk):
        self.host.wait(1)
        frame = self.host.setpoint([1999, 1999, 2000])
        self.host.send(junk + (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame)), 0)

    @rule(ms=st.sampled_from([1, 20, 50, 99, 110, 150, 200, 240, 250, 600]))
    def wait(self, ms):
        self.host.wait(ms)

    @rule(killed=st.booleans())
    def kill_switch(self, killed):
        self.host.rig.set_kill_switch(killed)
        self.host.wait(0)
        self.killed = killed
        if killed:
            self.forbid()

    @precondition(lambda self: self.allowed)
    @rule(hang=st.booleans())
    def reset(self, hang):
        (self.host.rig.hang_board if hang else self.host.rig.reset_board)()
        self.spent_sessions.add(self.host.session)
        self.host.wait(270 if hang else 201)
        self.forbid()
        self.pins_show_only_what_is_allowed()
        self.host.wait(500 if hang else 0)

    @invariant()
    def pins_show_only_what_is_allowed(self):
        self.host.wait(3)  # a period of the servo
        self.expire()
        pulse_ns, frame, level = (self.host.pin(place)[-1][1] for place in range(3))
        assert pulse_ns in (1_500_000, 1_500_000 + 200 * self.allowed)
        assert frame >> 5 in (0, 10, self.allowed and 1047 + self.allowed // 2)
        assert self.allowed or not level
        self.seen["thrust" if level else "neutral"] += 1
        if level and self.armed_us < WRAP_US < self.host.now_us:
            self.seen["thrust across the wrap"] += 1


@pytest.mark.parametrize("architecture", [None, NATIVE])
@pytest.mark.parametrize("runs", [40, pytest.param(1500, marks=pytest.mark.slow)])
def test_no_thrust_without_a_fresh_valid_armed_setpoint(architecture, runs):
    seen = collections.Counter()
    micropython()
    run_state_machine_as_test(
        lambda: Abuse(architecture, seen),
        settings=settings(
            max_examples=runs, stateful_step_count=50, suppress_health_check=list(HealthCheck)
        ),
    )
    print(dict(seen))
    assert min(seen[state] for state in ("thrust", "neutral", "thrust across the wrap")) > runs / 2


def check_only_good_frames_move_the_pins(damages):
    """Each damage spoils a frame that would have been obeyed; then comes a good one."""
    with MicroPythonRig(EIGHT, False, 1, micropython()) as rig:
        host = RawHost(rig).arm()
        for number, damage in enumerate(damages):
            host.now_us += 1000  # the host's clock alone: the board's lease stays whole
            host.signals.clear()
            value = 1 + number % 1000
            host.port.write(damage(host.setpoint([-1234] * 8)))
            host.send(host.setpoint([value] + [0] * 7), 0)
            assert [signal[1:] for signal in host.signals] == [(0, 1, 1_500_000 + 200 * value)]
            assert host.armed


def flipping(*bits):
    mask = sum(1 << bit for bit in bits)
    return lambda frame: (int.from_bytes(frame) ^ mask).to_bytes(len(frame))


def test_b2_no_flipped_bit_or_cut_moves_an_output():
    cuts = [lambda frame, at=at: frame[:at] for at in range(29)]
    cuts += [lambda frame, at=at: frame[at:] for at in range(1, 29)]
    check_only_good_frames_move_the_pins(cuts + [flipping(bit) for bit in range(8 * 29)])


@pytest.mark.parametrize("every", [16, pytest.param(1, marks=pytest.mark.slow)])
def test_b2_no_two_flipped_bits_move_an_output(every):
    pairs = list(itertools.combinations(range(8 * 29), 2))[::every]
    check_only_good_frames_move_the_pins(flipping(*pair) for pair in pairs)


@pytest.mark.parametrize("kilobytes", [200, pytest.param(10_000, marks=pytest.mark.slow)])
def test_b2_noise_moves_no_output(kilobytes):
    chance = random.Random(2)
    like_frames = bytes(33 + byte % 79 for byte in range(256))
    check_only_good_frames_move_the_pins(
        lambda _, table=table: chance.randbytes(10_000).translate(table)
        for table in [None, like_frames] * (kilobytes // 20)
    )
