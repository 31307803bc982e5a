"""What `status` answers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from limphome.daemon.loop import Daemon
from limphome.daemon.navigation.source import Source
from limphome.diagnosis.monitor import Monitor
from limphome.events import Event
from limphome.model.state import ANGULAR, ATTITUDE, LINEAR, POSITION, euler_from_quaternion
from limphome.model.vehicle import Vehicle


def motion(source: Source, now_s: float) -> dict[str, Any]:
    """As navigation last gave it, in our axes."""
    if source.latest is None:
        names = "position_m", "attitude_deg", "velocity_mps", "rates_dps", "age_s"
        return dict.fromkeys(names)
    state = source.latest.state
    return {
        "position_m": state[POSITION].round(4).tolist(),
        "attitude_deg": np.degrees(euler_from_quaternion(state[ATTITUDE])).round(3).tolist(),
        "velocity_mps": state[LINEAR].round(4).tolist(),
        "rates_dps": np.degrees(state[ANGULAR]).round(3).tolist(),
        "age_s": round(now_s - source.latest.time_s, 3),
    }


def describe(
    daemon: Daemon,
    vehicle: Vehicle,
    monitor: Monitor,
    source: Source,
    frame_error: str,
    events: Iterable[Event],
    now_s: float,
) -> dict[str, Any]:
    board, decision, log = daemon.board, daemon.decision, daemon.log
    assert board is not None
    assert decision is not None
    force_n = vehicle.curves.force_n(board.applied).round(2).tolist()
    thrusters = [
        {
            "name": status.name,
            "state": decision.thruster_states[index],
            "command": board.applied[index],
            "force_n": force_n[index],
            "in_service": status.in_service,
            "locked_out": status.locked_out,
        }
        for index, status in enumerate(monitor.thrusters)
    ]
    return {
        "vehicle": vehicle.name,
        "time_s": round(now_s, 3),
        "mode": decision.mode,
        "armed": board.armed,
        **motion(source, now_s),
        "thrusters": thrusters,
        "board": {
            "connected": board.connected,
            "killed": board.killed,
            "reason": board.reason,
            "link_faults": daemon.link_faults,
        },
        "navigation": {
            "source": source.keys.label,
            "rate_hz": source.arrivals.rate_hz(now_s),
            "rejected": source.rejected,
            "restarts": source.clock.restarts,
            "origin": source.origin,
            "problem": frame_error or source.problem(now_s),
        },
        "timing": daemon.punctuality.summary(),
        "log": {
            "path": log and str(log.path),
            "problem": log.problem if log else "There is no log: the disk is full.",
            "dropped": log.dropped if log else 0,
        },
        "events": [
            {"time_s": round(event.time_s, 2), "topic": event.topic, "text": event.text}
            for event in events
        ],
    }
