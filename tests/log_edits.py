"""Faults made by editing a sound log's commands, so that the motion no longer matches them."""

from dataclasses import replace

import numpy as np


def until(log, end_s):
    nav, told, felt = (
        each_s < end_s for each_s in (log.nav_time_s, log.command_time_s, log.imu_time_s)
    )
    return replace(
        log, nav_time_s=log.nav_time_s[nav], states=log.states[nav],
        command_time_s=log.command_time_s[told], commands=log.commands[told],
        imu_time_s=log.imu_time_s[felt], imu=log.imu[felt],
    )  # fmt: skip


def _with(log, commands, channel, from_s):
    edited, is_late = log.commands.copy(), log.command_time_s >= from_s
    edited[is_late, channel] = commands[is_late, channel]
    return replace(log, commands=edited)


def mirrored(vehicle, log, channel, from_s):
    return _with(log, -log.commands, channel, from_s)


def tripled(vehicle, log, channel, from_s):
    """The thruster then gives a third of what the log says."""
    commands = vehicle.curves.command(force_n := 3 * log.demands_n(vehicle))
    beyond = force_n / vehicle.curves.force_n(np.where(force_n < 0, -1.0, 1.0))
    return _with(log, commands * np.maximum(beyond, 1.0), channel, from_s)


def tripled_up_to_full(vehicle, log, channel, from_s):
    """As pulses would hold it. At full thrust the log is then still right."""
    return _with(log, vehicle.curves.command(3 * log.demands_n(vehicle)), channel, from_s)


EDITS = {"mirrored": mirrored, "tripled": tripled, "tripled, clipped at full": tripled_up_to_full}
