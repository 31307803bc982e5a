"""The sentences that go with each verdict. They quote only what the verdict rests on."""

from collections.abc import Sequence
from statistics import NormalDist

from limphome.diagnosis.readings import Reading, by_side, pooled, shortfall_sigmas
from limphome.diagnosis.status import ThrusterStatus

_MOST_CONFIDENCE = 0.9999  # no model of the noise is better than this
_MEANS = {
    "dead": "it gave no thrust",
    "reversed": "it pushed the wrong way",
    "forward-only": "it gave no thrust astern",
    "reverse-only": "it gave no thrust ahead",
}
HELD = "The vehicle is held: its thrust does not move it. No thruster is blamed."
NOTHING_ANSWERS = (
    "The vehicle is held, out of the water or without motor power: no thruster's test moves it. "
    "No thruster is blamed."
)
FREE_AGAIN = "The vehicle moves with its thrust again."
NO_POWER = "No thruster answers its test, and the vehicle drifts: the motors have lost power."


def _opening(status: ThrusterStatus, full_n: float) -> str:
    if status.kind == "intermittent":
        return f"{status.name} is intermittent: it fails and works by turns, so it is left out."
    if status.kind == "stuck":
        force_n = status.steady * full_n
        return f"{status.name} is stuck: it gives about {force_n:.3g} N whatever it is told."
    return ""


def tested(status: ThrusterStatus, full_n: float) -> str:
    if opening := _opening(status, full_n):
        return opening
    seen = [pooled(side) for side in by_side(status.readings)]
    ways = {1: " ahead" * status.reversible, -1: " astern"}
    parts = [f"{round(100 * each.share)}%{ways[each.side]}" for each in seen]
    return (
        f"{status.name} is {status.kind}: against its usual thrust, it answered a test signal "
        f"with {' and '.join(parts)}."
    )


def stalled(status: ThrusterStatus) -> str:
    return f"{status.name} is {status.kind}: its ESC reports that it does not turn when driven."


def observed(status: ThrusterStatus, full_n: float, lasted_s: float) -> str:
    means = _MEANS.get(status.kind, f"it gave about {status.share:.0%} of its usual thrust")
    return _opening(status, full_n) or (
        f"{status.name} is {status.kind}: for {lasted_s:.0f} s the vehicle moved as if {means}, "
        "and no other thruster or contact explains that."
    )


def heavier(weight_n: float) -> str:
    return (
        f"The vehicle's weight in water has grown by about {weight_n:.0f} N. "
        "It may be flooding, or carrying or dragging something."
    )


def confidence(readings: Sequence[Reading]) -> float:
    """That it is not sound."""
    return round(min(NormalDist().cdf(shortfall_sigmas(readings)), _MOST_CONFIDENCE), 4)
