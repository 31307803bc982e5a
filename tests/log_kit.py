"""Simulated logs with a known truth, and the files that hold them."""

from dataclasses import replace

import numpy as np

from limphome.logs.recording import Recording
from limphome.model.simulator import fly
from limphome.model.state import over_ground, rotated_to_body, rotated_to_ned

COLUMNS = """frame = "frd"
time_s = "t"
position_m = ["n", "e", "d"]
quaternion_wxyz = ["qw", "qx", "qy", "qz"]
velocity_body = ["u", "v", "w", "p", "q", "r"]
"""


def simulated_log(vehicle, truth=None, gains=1.0, seconds=120, seed=0, active=1.0, together=False):
    """Random steps of command, flown by the accurate simulator, with the default sensor noise."""
    truth, rng = truth or vehicle.dynamics, np.random.default_rng(seed)
    time_s = np.arange(10 * seconds) / 10
    steps = rng.uniform(-0.8, 0.8, (len(time_s) // 15 + 1, len(vehicle.thruster_names)))
    steps = steps[:, :1].repeat(steps.shape[1], axis=1) if together else steps
    commands = active * np.repeat(steps, 15, axis=0)[: len(time_s)]
    unlimited = replace(truth, force_low_n=np.array(-1e9), force_high_n=np.array(1e9))
    states = fly(unlimited, time_s, gains * vehicle.curves.force_n(commands))
    states = over_ground(states, truth.current_ned_mps)
    states += rng.normal(size=states.shape) * np.repeat([0.02, 0.004, 0.01, 0.0087], [3, 4, 3, 3])
    states[:, 3:7] /= np.linalg.norm(states[:, 3:7], axis=1, keepdims=True)
    return Recording("simulated", time_s, states, time_s, commands)


def without_velocity(log, has_accelerometer):
    """What a vehicle with no DVL would have logged. Its accelerometer has a bias."""
    attitude = log.states[:, 3:7]
    velocity_ned = rotated_to_ned(attitude, log.states[:, 7:10])
    felt = rotated_to_body(
        attitude, np.gradient(velocity_ned, log.nav_time_s, axis=0) - [0, 0, 9.81]
    )
    states = log.states.copy()
    states[:, [0, 1, 7, 8, 9]] = np.nan
    kept = slice(None if has_accelerometer else 0)
    imu = np.c_[states[:, 10:], felt + 0.1]
    return replace(log, states=states, imu_time_s=log.nav_time_s[kept], imu=imu[kept])


def write_table(folder, log):
    """Returns the paths of the table and of its columns file."""
    names = [f"m{at}" for at in range(log.commands.shape[1])]
    header = ",".join(["t,n,e,d,qw,qx,qy,qz,u,v,w,p,q,r", *names])
    rows = np.c_[log.nav_time_s, log.states, 1500 + 400 * log.commands]
    np.savetxt(folder / "log.csv", rows, "%.6f", ",", header=header, comments="")
    (folder / "columns.toml").write_text(f"{COLUMNS}pulse_us = {names}\n")
    return folder / "log.csv", folder / "columns.toml"
