"""Turns what an ArduSub log holds, in either format, into a recording."""

from dataclasses import dataclass, field

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.logs.recording import (
    Recording,
    armings_and_disarmings_s,
    commands_from_pulses,
    newer_than_all_before,
)
from limphome.model.state import quaternion_from_euler, rotated_to_body
from limphome.model.vehicle import Vehicle

OUTPUTS = 16
# SERVOn_FUNCTION of motors 1 to 12.
_MOTOR_FUNCTIONS = (*range(33, 41), *range(82, 86))
_KNOWS_VELOCITY, _HOLDS_POSITION_CONSTANT = 2, 128  # the EKF's status flags
_BRIDGED_GAP_S = 1.0
_SLOW_OUTPUTS_S = 0.21
_IDLE_COMMAND, _IDLE_BUT_FOR_S = 0.15, 2.0

Rows = list[tuple[float, ...]]


@dataclass
class Streams:
    """Each row starts with the autopilot's time in seconds."""

    parameters: dict[str, float] = field(default_factory=dict)
    euler_rad: Rows = field(default_factory=list)
    rates_rps: Rows = field(default_factory=list)
    position_and_velocity_ned: Rows = field(default_factory=list)
    filter_flags: Rows = field(default_factory=list)
    pulses_us: Rows = field(default_factory=list)
    depth_m: Rows = field(default_factory=list)  # for where there is no position
    imu: Rows = field(default_factory=list)  # as in a recording
    armed: Rows = field(default_factory=list)


def recording_of(name: str, streams: Streams, vehicle: Vehicle) -> Recording:
    for rows, what in (
        (streams.pulses_us, "motor outputs (SERVO_OUTPUT_RAW or RCOU)"),
        (streams.euler_rad and streams.rates_rps, "attitude (ATTITUDE, or XKF1 and IMU)"),
    ):
        if not rows:
            raise InputError(f"holds no {what}. Have ArduSub log or stream them, and dive again.")
    notes: list[str] = []
    nav_time_s, states = _navigation(streams)
    sampled_s, pulses_us = _in_order(streams.pulses_us)
    periods_s = np.diff(sampled_s, prepend=sampled_s[0])
    commands = _commands(pulses_us, periods_s, streams.parameters, vehicle, notes)
    if np.median(periods_s) > _SLOW_OUTPUTS_S:
        notes.append(
            f"Motor outputs came at only {1 / np.median(periods_s):.1f} Hz, so quick changes "
            "of thrust are missed. Use the dive's BIN file, or stream them at 10 Hz or more."
        )
    if np.isnan(states[:, 7]).all():
        notes.append("The autopilot had no velocity over ground, as with no DVL.")
    # Outputs are sampled, so a change came, on average, half-way since the sample before.
    command_time_s = sampled_s - np.minimum(periods_s, _BRIDGED_GAP_S) / 2
    start_s = nav_time_s[0]
    imu_time_s, imu = _in_order(streams.imu) if streams.imu else (np.empty(0), np.empty((0, 6)))
    armed_s, armed = np.array(streams.armed).reshape(-1, 2).T
    armings_s, disarmings_s = armings_and_disarmings_s(armed_s - start_s, armed > 0)
    return Recording(
        name,
        nav_time_s - start_s,
        states,
        command_time_s - start_s,
        commands,
        armings_s,
        notes=tuple(notes),
        imu_time_s=imu_time_s - start_s,
        imu=imu,
        disarmings_s=disarmings_s,
    )


def _in_order(rows: Rows) -> tuple[Array, Array]:
    table = np.array(rows, dtype=np.float64)
    table = table[newer_than_all_before(table[:, 0])]
    return table[:, 0], table[:, 1:]


def _resampled(time_s: Array, known_s: Array, values: Array) -> Array:
    """NaN inside a long gap, and long before or after all that is known."""
    after = np.searchsorted(known_s, time_s).clip(max=len(known_s) - 1)
    near_s = np.minimum(abs(known_s[after] - time_s), abs(known_s[after - 1] - time_s))
    result = np.column_stack([np.interp(time_s, known_s, column) for column in values.T])
    result[near_s > _BRIDGED_GAP_S / 2] = np.nan
    return result


def _navigation(streams: Streams) -> tuple[Array, Array]:
    """A sample for each position, and for each attitude of the stretches that have none."""
    euler_s, euler_rad = _in_order(streams.euler_rad)
    time_s, moving = euler_s, np.full((len(euler_s), 6), np.nan)
    if streams.position_and_velocity_ned:
        fixed_s, fixes = _in_order(streams.position_and_velocity_ned)
        unfixed = np.isnan(_resampled(euler_s, fixed_s, fixes[:, :1])[:, 0])
        time_s, moving = np.r_[fixed_s, euler_s[unfixed]], np.r_[fixes, moving[unfixed]]
        order = np.argsort(time_s)
        time_s, moving = time_s[order], moving[order]
    if streams.depth_m:
        depth_m = _resampled(time_s, *_in_order(streams.depth_m))[:, 0]
        # One is counted from home and the other from the filter's origin.
        apart_m = (moving[:, 2] - depth_m)[np.isfinite(moving[:, 2] - depth_m)]
        depth_m += np.median(apart_m) if len(apart_m) else 0.0
        moving[:, 2] = np.where(np.isnan(moving[:, 2]), depth_m, moving[:, 2])
    if streams.filter_flags:
        flags_s, flags = _in_order(streams.filter_flags)
        latest = flags[(np.searchsorted(flags_s, time_s, "right") - 1).clip(0), 0].astype(int)
        guessed = latest & (_KNOWS_VELOCITY | _HOLDS_POSITION_CONSTANT) != _KNOWS_VELOCITY
        moving[np.ix_(guessed, [0, 1, 3, 4])] = np.nan
    unwrapped_rad = np.unwrap(np.nan_to_num(euler_rad), axis=0)
    attitude = quaternion_from_euler(_resampled(time_s, euler_s, unwrapped_rad))
    rates_rps = _resampled(time_s, *_in_order(streams.rates_rps))
    return time_s, np.c_[
        moving[:, :3], attitude, rotated_to_body(attitude, moving[:, 3:]), rates_rps
    ]


def _commands(
    pulses_us: Array,
    periods_s: Array,
    parameters: dict[str, float],
    vehicle: Vehicle,
    notes: list[str],
) -> Array:
    """Motor n is the vehicle file's nth thruster. The log's own parameters give its wiring."""
    outputs = vehicle.wiring.outputs
    functions = [parameters.get(f"SERVO{n}_FUNCTION") for n in range(1, OUTPUTS + 1)]
    motors = [functions.index(each) if each in functions else None for each in _MOTOR_FUNCTIONS]
    motors += [None] * len(outputs)
    count = sum(place is not None for place in motors)
    if not count or None in functions[: len(outputs)]:
        notes.append(
            "The log lacks SERVOn_FUNCTION, so each thruster's `channel` was taken as its output."
        )
        motors = [output.channel for output in outputs]
    elif count != len(outputs) or None in motors[:count]:
        mismatch = f"The log has {count} motors, and {vehicle.name} has {len(outputs)} thrusters."
        driven_us = pulses_us[:, [place for place in motors if place is not None]]
        driven = ((driven_us > 0) & (abs(driven_us - 1500) > 400 * _IDLE_COMMAND)).any(axis=1)
        if periods_s[driven].sum() > _IDLE_BUT_FOR_S:
            raise InputError(f"{mismatch} Give the file of the vehicle that made the log.")
        notes.append(f"{mismatch} As they hardly ran, it was read all the same.")
    directions = [parameters.get(f"MOT_{n}_DIRECTION") for n in range(1, len(outputs) + 1)]
    if None in directions:
        notes.append("The log lacks MOT_n_DIRECTION, so each thruster's `inverted` was used.")
    inverted = [
        output.inverted if direction is None else direction < 0
        for output, direction in zip(outputs, directions, strict=True)
    ]
    silent_us = np.zeros(len(pulses_us))
    motor_us = [silent_us if at is None else pulses_us[:, at] for at in motors[: len(outputs)]]
    return commands_from_pulses(vehicle, np.column_stack(motor_us), inverted)
