"""A policy's form as plain data: all that gives its parameters their meaning."""

from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from limphome.arrays import Array, Array32
from limphome.files import AnyCase, FileTable, NonNegative, Positive
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.planning import fourier, network
from limphome.planning.rollouts import Flight, Policy, usable_thrusters
from limphome.planning.spline import idle_levels, spline_policy

PolicyName = Literal["spline", "constant", "fourier-time", "fourier-state", "network"]
POLICIES: tuple[PolicyName, ...] = get_args(PolicyName)
KNOTS = 8
_EVEN_KNOTS = np.linspace(0.0, 1.0, KNOTS)
_GAINS = {"constant": 1.0, "fourier-time": 4.0, "fourier-state": 1.5, "network": 3.0}
_NEEDS = {
    "spline": ("knot_s",),
    "constant": (),
    "fourier-time": ("horizon_s",),
    "fourier-state": ("inputs", "sees"),
    "network": ("inputs", "hidden_units"),
}


class InputScales(FileTable):
    """How much of each quantity makes an input of 1."""

    position_m: Positive
    speed_mps: Positive
    angle_deg: Positive = 20.0
    rate_dps: Positive = 15.0


class PolicyForm(FileTable):
    kind: Annotated[PolicyName, AnyCase]
    gain: Positive = 1.0  # the output, in full forces, that a parameter of 1 stands for
    horizon_s: Positive | None = None
    knot_s: Annotated[tuple[NonNegative, ...], Field(min_length=2)] | None = None
    inputs: InputScales | None = None
    sees: tuple[tuple[str, ...], ...] | None = None  # each thruster's state variables
    hidden_units: Annotated[int, Field(strict=True, ge=1, le=200)] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for key in _NEEDS[self.kind]:
            if getattr(self, key) is None:
                raise ValueError(f"a {self.kind} policy needs the key {key!r}. Add it.")
        if self.knot_s is not None and any(b <= a for a, b in pairwise(self.knot_s)):
            raise ValueError("knot_s does not rise. Put the knots in order of time.")
        if unknown := set().union(*self.sees or ()) - set(fourier.STATE_VARIABLES):
            known = ", ".join(fourier.STATE_VARIABLES)
            raise ValueError(f"unknown state variable {min(unknown)!r}. Use some of: {known}.")
        return self

    @property
    def has_feedback(self) -> bool:
        return self.kind in ("fourier-state", "network")

    def policy(self, flight: Flight, start_s: float = 0.0) -> Policy:
        """For a flight whose goal is the origin, and which starts `start_s` into the policy."""
        count, step_s = len(flight.thrusters.table), flight.step_s.astype(np.float64)
        if self.kind == "spline":
            return spline_policy(np.array(self.knot_s) - start_s, step_s, count)
        if not self.has_feedback:
            shares = (start_s + np.cumsum(step_s) - step_s) / (self.horizon_s or 1.0)
            order = 0 if self.kind == "constant" else fourier.ORDER
            return fourier.time_fourier_policy(shares, order, self.gain, count)
        assert self.inputs is not None
        inputs = self.inputs
        if self.kind == "fourier-state":
            sees = [[name in seen for name in fourier.STATE_VARIABLES] for seen in self.sees or ()]
            return fourier.StateFourierPolicy(
                np.array(sees, np.bool_).reshape(-1, len(fourier.STATE_VARIABLES)),
                1.0 / inputs.position_m,
                1.0 / inputs.speed_mps,
                float(self.gain),
            )
        units = (
            inputs.position_m,
            inputs.speed_mps,
            *np.radians([inputs.angle_deg, inputs.rate_dps]),
        )
        spatial = flight.body.structure()[2]
        return network.NetworkPolicy(
            1.0 / np.array(units, np.float32),
            float(self.gain),
            self.hidden_units or 0,
            count + (network.SPATIAL_INPUTS if spatial else network.PLANAR_INPUTS),
        )

    def idle(self, flight: Flight) -> Array32:
        """The parameters that ask for no force."""
        if self.kind == "spline":
            return np.tile(idle_levels(flight), len(self.knot_s or ()))
        return np.zeros(self.policy(flight).parameter_count(), np.float32)

    def parts(self, flight: Flight) -> int:
        """How many equal, loosely coupled runs the parameters fall into."""
        if self.kind == "fourier-state" and len(set(map(len, self.sees or ()))) > 1:
            return 1
        return self.hidden_units or len(self.knot_s or ()) or len(flight.thrusters.table)


def form_for_trip(
    kind: PolicyName,
    dynamics: Dynamics,
    offset_m: Array,
    horizon_s: float,
    knot_s: Array | None = None,
) -> PolicyForm:
    """A form scaled to this vehicle, and to a goal at this offset. Knots default to even."""
    if kind == "spline":
        knots = horizon_s * _EVEN_KNOTS if knot_s is None else knot_s
        return PolicyForm(kind=kind, knot_s=tuple(knots.tolist()))
    gain = _GAINS[kind]
    if kind in ("constant", "fourier-time"):
        return PolicyForm(kind=kind, gain=gain, horizon_s=float(horizon_s))
    reach_m = max(float(np.linalg.norm(offset_m)), 0.5)
    speeds = scales.top_speeds(dynamics)
    speed_mps = max(float(np.hypot(speeds[0], speeds[1])), 1e-6)
    if kind == "network":
        rate_dps = max(float(np.degrees(speeds[5])), 1e-3)
        inputs = InputScales(
            position_m=reach_m, speed_mps=speed_mps, angle_deg=90.0, rate_dps=rate_dps
        )
        return PolicyForm(kind=kind, gain=1.0, inputs=inputs, hidden_units=4)
    inputs = InputScales(position_m=1.25 * reach_m, speed_mps=speed_mps)
    return PolicyForm(kind=kind, gain=gain, inputs=inputs, sees=_variables_seen(dynamics))


def network_form(inputs: InputScales, hidden_units: int) -> PolicyForm:
    gain = _GAINS["network"]
    return PolicyForm(kind="network", gain=gain, inputs=inputs, hidden_units=hidden_units)


def _variables_seen(dynamics: Dynamics) -> tuple[tuple[str, ...], ...]:
    """A thruster sees what it can change: the paper's five if it pushes level, depth if not."""
    level, vertical = np.split(np.array(fourier.STATE_VARIABLES), [fourier.IN_PLANE])
    seen = []
    for wrench in np.abs(dynamics.wrench_per_n.T[usable_thrusters(dynamics)]):
        names = level.tolist() if wrench[:2].max() > 0.1 or dynamics.planar else []
        seen.append(
            tuple(names + (vertical.tolist() if wrench[2] > 0.1 and not dynamics.planar else []))
        )
    return tuple(seen)
