"""A small simulator that speaks ArduPilot's SITL JSON protocol on loopback.

Its physics shares no code with the product: a hull that stays level, and four thrusters.
"""

import json
import math
import socket
import struct
import threading

MASS_KG, INERTIA_KGM2, DRAG, TURN_DRAG, FULL_N, ARM_M = 30.0, 2.0, 40.0, 6.0, 30.0, 0.25
PORT, STARBOARD, SWAY, HEAVE = 2, 0, 5, 9  # channels; the starboard motor is wired backwards
VEHICLE = f"""
name = "box"
[body]
mass_kg = {MASS_KG}
inertia_kgm2 = [2.0, 2.0, {INERTIA_KGM2}]
center_of_gravity_m = [0, 0, 0.0]
center_of_buoyancy_m = [0, 0, -0.1]
linear_drag = [{DRAG}, {DRAG}, {DRAG}, 6, 6, {TURN_DRAG}]
""" + "".join(
    f"""
[[thruster]]
name = "{name}"
channel = {channel}
inverted = {str(channel == STARBOARD).lower()}
position_m = [0, {y}, 0]
direction = {direction}
max_forward_n = {FULL_N}
max_reverse_n = {FULL_N}
time_constant_s = 0.1
"""
    for name, channel, y, direction in (
        ("port", PORT, -ARM_M, [1, 0, 0]),
        ("starboard", STARBOARD, ARM_M, [1, 0, 0]),
        ("sway", SWAY, 0, [0, 1, 0]),
        ("heave", HEAVE, 0, [0, 0, 1]),
    )
)


class JsonPlant:
    """`answer(plant, state)` gives the datagrams of a reply; `hears(plant)` may lose a packet."""

    def __init__(
        self, step_s=None, clock_s=0.0, euler=False, dies_s=math.inf, answers_repeats=True,
        answer=None, hears=lambda plant: True,
    ):  # fmt: skip
        self.step_s, self.clock_s, self.euler, self.dies_s = step_s, clock_s, euler, dies_s
        self.answer, self.hears = answer or (lambda plant, state: [framed(state)]), hears
        self.answers_repeats = answers_repeats
        self.time_s, self.packets, self.count = 0.0, 0, None
        self.position, self.yaw = [1.0, -2.0, 4.0], 0.5
        self.velocity, self.yaw_rate, self.accel = [0.0] * 3, 0.0, [0.0] * 3
        self.force, self.pulses, self.track = [0.0] * 16, [], []
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.address = f"json:127.0.0.1:{self.socket.getsockname()[1]}"
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *error):
        self.socket.sendto(b"", self.socket.getsockname())
        self.thread.join()
        self.socket.close()

    def serve(self):
        while (heard := self.socket.recvfrom(100))[0]:
            magic, rate_hz, count, *pulses = struct.unpack("<HHI16H", heard[0])
            self.packets += 1
            if magic != 18458 or not self.hears(self):
                continue
            if count != self.count:
                self.count = count
                self.step(pulses, self.step_s or 1 / rate_hz)
            elif not self.answers_repeats:
                continue
            for datagram in self.answer(self, self.state()):
                self.socket.sendto(datagram, heard[1])

    def step(self, pulses, step_s):
        force = self.force  # thrust arrives a frame late, as in Gazebo
        ahead = force[PORT] * (self.time_s < self.dies_s), -force[STARBOARD]
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        push = (
            cos * sum(ahead) - sin * force[SWAY],
            sin * sum(ahead) + cos * force[SWAY],
            force[HEAVE],
        )
        self.accel = [(f - DRAG * v) / MASS_KG for f, v in zip(push, self.velocity, strict=True)]
        for axis in range(3):
            self.velocity[axis] += step_s * self.accel[axis]
            self.position[axis] += step_s * self.velocity[axis]
        moment = ARM_M * (ahead[0] - ahead[1]) - TURN_DRAG * self.yaw_rate
        self.yaw_rate += step_s * moment / INERTIA_KGM2
        self.yaw += step_s * self.yaw_rate
        for channel in PORT, STARBOARD, SWAY, HEAVE:
            command = (pulses[channel] - 1500) / 400
            gap = FULL_N * command * abs(command) - force[channel]
            force[channel] += gap * (1 - math.exp(-step_s / 0.1))
        self.time_s += step_s
        self.pulses.append((self.time_s, *pulses))
        self.track.append((self.time_s, *self.position, self.yaw))

    def state(self):
        cos, sin, (north, east, down) = math.cos(self.yaw), math.sin(self.yaw), self.accel
        felt = [cos * north + sin * east, cos * east - sin * north, down - 9.81]
        turn = {"quaternion": [math.cos(self.yaw / 2), 0, 0, math.sin(self.yaw / 2)]}
        return {
            "timestamp": round(self.clock_s + self.time_s, 6),
            "imu": {"gyro": [0, 0, self.yaw_rate], "accel_body": felt},
            "position": self.position,
            "velocity": self.velocity,
            **({"attitude": [0, 0, self.yaw]} if self.euler else turn),
        }


def framed(state):
    return f"\n{json.dumps(state)}\n".encode()
