"""The pre-dive verdict on each failure."""

import multiprocessing
import os
from bisect import bisect
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from limphome.arrays import Array
from limphome.files import spare_inputs
from limphome.model.dynamics import Dynamics
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning.allocation import full_allocator
from limphome.survival.balance import lost_axes, stemmed_currents_mps
from limphome.survival.failures import Failure, all_failures, crippled
from limphome.survival.rehearsal import arrives_and_holds

_REHEARSED_MPS = (0.01, 0.03, 0.06, 0.12, 0.2)
# Astern to each side, up and down; then abeam to each, where the current runs fore and aft.
_GOALS_M = np.array([[-4.0, 2.0, -1.0], [-4.0, -2.0, 1.0], [0.0, 3.0, 0.0], [0.0, -3.0, 0.0]])
_FREE_FLYER_SHARE = 0.25  # of those distances


@dataclass(frozen=True)
class Verdict:
    failure: Failure
    axes_lost: list[str]
    underactuated: bool
    survivable: bool  # it can arrive and hold, in water that is nearly still
    max_current_mps: float | None  # None where there is no water

    @property
    def failed(self) -> list[str]:
        return [fault.thruster for fault in self.failure]

    def survives(self, current_mps: float) -> bool:
        return self.survivable and current_mps <= (self.max_current_mps or 0.0)

    def summary(self) -> dict[str, object]:
        return {
            "failed": self.failed,
            "kind": self.failure[0].kind if self.failure else None,
            "stuck_force_n": next((f.force_n for f in self.failure if f.kind == "stuck"), None),
            "survivable": self.survivable,
            "underactuated": self.underactuated,
            "axes_lost": self.axes_lost,
            "max_current_mps": self.max_current_mps,
        }


@dataclass(frozen=True, eq=False)
class Check:
    vehicle: Vehicle
    healthy: Verdict
    verdicts: list[Verdict]  # single losses, double losses, then other single faults

    HEADER = ("Failure", "Arrives and holds", "Stems (m/s)", "Axes lost")

    @property
    def fatal_losses(self) -> list[str]:
        return [each.failed[0] for each in self._single_losses if not each.survivable]

    @property
    def _single_losses(self) -> list[Verdict]:
        return self.verdicts[: len(self.vehicle.thruster_names)]

    @property
    def headline(self) -> str:
        if not self.healthy.survivable:
            return "Even healthy it cannot arrive and hold. Check each thruster's direction."
        share = f"{sum(each.survivable for each in self.verdicts)} of {len(self.verdicts)} failures"
        if self.fatal_losses:
            return f"It survives {share}, but not the loss of {' or '.join(self.fatal_losses)}."
        least_mps = min(each.max_current_mps or 0.0 for each in self._single_losses)
        where = f" in up to {least_mps:.2f} m/s of current" if least_mps else ""
        return f"It survives the loss of any one thruster{where}, and {share} in all."

    def rows(self) -> list[tuple[str, str, str, str]]:
        return [
            (
                " and ".join(map(str, each.failure)) or "none",
                ("yes, by search" if each.underactuated else "yes") if each.survivable else "NO",
                f"{each.max_current_mps:.2f}" if each.max_current_mps else "",
                ", ".join(each.axes_lost),
            )
            for each in (self.healthy, *self.verdicts)
        ]

    def summary(self) -> dict[str, object]:
        dynamics = self.vehicle.dynamics
        ranges = zip(
            self.vehicle.thruster_names, dynamics.force_high_n, dynamics.force_low_n, strict=True
        )
        thrusters = [
            {"name": name, "max_forward_n": float(high_n), "max_reverse_n": abs(float(low_n))}
            for name, high_n, low_n in ranges
        ]
        losses = [each for each in self.verdicts if each.failure[0].kind == "dead"]
        return {
            "thrusters": thrusters,
            "healthy": self.healthy.summary(),
            "failures": [each.summary() for each in losses],
            "other_faults": [each.summary() for each in self.verdicts[len(losses) :]],
        }


def check(
    vehicle: Vehicle | str | Path,
    out: str | Path | None = None,
    progress: Callable[[float], None] = lambda share_done: None,
) -> Check:
    """Judge each failure; `out` gets a report with a drawing of the thrusters."""
    spare_inputs(out, vehicle)
    vehicle = load_vehicle(vehicle)
    failures = all_failures(vehicle)
    healthy = judge(vehicle, ())
    arrives_and_holds(vehicle.dynamics, _GOALS_M[0], 0.0, longest_s=0.1)  # kernels, before the fork
    # Two faults that leave the same ranges of force, such as dead and intermittent, fare alike.
    ranges = [
        (each.force_low_n.tobytes(), each.force_high_n.tobytes())
        for each in map(partial(crippled, vehicle), failures)
    ]
    distinct = dict(zip(ranges, failures, strict=True))
    judged = {}
    with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("fork")) as pool:
        for key, verdict in zip(
            distinct, pool.map(partial(judge, vehicle), distinct.values()), strict=True
        ):
            judged[key] = verdict
            progress(len(judged) / len(distinct))
    verdicts = [
        replace(judged[key], failure=each) for key, each in zip(ranges, failures, strict=True)
    ]
    result = Check(vehicle, healthy, verdicts)
    if out is not None:
        from limphome.survival.drawing import write_check_report

        write_check_report(Path(out), result)
    return result


def judge(vehicle: Vehicle, failure: Failure) -> Verdict:
    """A vehicle with force to spare on every axis is judged by balance; any other, by rehearsal."""
    dynamics, usual = crippled(vehicle, failure), full_allocator(vehicle.dynamics)
    axes = usual.axes if usual else dynamics.axes
    lost = lost_axes(vehicle.dynamics, dynamics, axes)
    allocator = full_allocator(dynamics)
    goals_m = _GOALS_M * (1.0, 1.0, not dynamics.planar)
    if not dynamics.in_fluid:
        survives = allocator is not None or all(
            arrives_and_holds(dynamics, _FREE_FLYER_SHARE * goal, 0.0) for goal in goals_m
        )
        return Verdict(failure, lost, allocator is None, survives, None)
    # The controller keeps whatever heading it arrived with, so the worst bearing counts.
    most_mps = float(stemmed_currents_mps(dynamics, allocator.axes).min()) if allocator else 0.0
    if most_mps < _REHEARSED_MPS[-1]:  # where the controller stalls, the search takes over
        most_mps = max(most_mps, _rehearsed_current_mps(dynamics, goals_m))
    if allocator is None and most_mps == _REHEARSED_MPS[-1]:  # it turns to the best bearing
        most_mps = max(most_mps, 0.8 * float(stemmed_currents_mps(dynamics, axes).max()))
    return Verdict(failure, lost, allocator is None, most_mps > 0, round(most_mps, 2))


def _rehearsed_current_mps(dynamics: Dynamics, goals_m: Array) -> float:
    """The strongest that the search is seen to cope with; 0 if none."""

    def copes(current_mps: float) -> bool:
        return all(arrives_and_holds(dynamics, goal_m, current_mps) for goal_m in goals_m)

    least_mps, *between_mps, most_mps = _REHEARSED_MPS
    if copes(most_mps):
        return most_mps
    if not copes(least_mps):
        return 0.0
    return _REHEARSED_MPS[bisect(between_mps, False, key=lambda each: not copes(each))]
