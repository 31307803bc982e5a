"""Real thrusters: not quite where the file says, slow to start, and weaker in moving water."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import inlined
from limphome.model.dynamics import Dynamics
from limphome.model.equations import Six, Triple, add3, add6, cross, triple_at
from limphome.model.vehicle import Vehicle
from limphome.model.vehicle_file import MAX_THRUSTERS
from limphome_hil.records import ZERO, Record, Records, dot, filled, layout
from limphome_hil.water import Effects, length_scale, propeller_scale

THRUSTER = layout(
    "full_n lag_s has_shaft start_delay_s gone_at_mps torque_m momentum_nms radius_m"
    # The shaft's speed is a share of full; `turning` is its sign once the ESC has caught it.
    " shaft turning waited_s wait_s",
    place_m=3,
    axis=3,
    wash_ahead=MAX_THRUSTERS,  # the share that it loses to each other at full speed
    wash_astern=MAX_THRUSTERS,
)
_T200_RADIUS_M = 0.038
_QUICKEST_SHAFT_S = 0.03
_STALLS_BELOW = 0.03  # of full speed: too slow for a sensorless ESC to follow
_BAD_START_CHANCE, _BAD_START = 0.15, 3.0  # such a start takes this many times as long
_LEAST_IN_FLOW, _MOST_IN_FLOW, _IN_AIR = -0.3, 1.2, 0.01


def draw_thrusters(
    vehicle: Vehicle, dynamics: Dynamics, effects: Effects, random: np.random.Generator
) -> Records:
    listed, count = vehicle.file.thruster, len(vehicle.file.thruster)
    places_m = np.array([keys.position_m for keys in listed])
    places_m += effects.thruster_offset_m * random.uniform(-1, 1, (count, 3))
    axes = dynamics.wrench_per_n[:3].T
    aside = np.cross(axes, random.normal(size=(count, 3)))
    tilt_rad = math.radians(effects.thruster_tilt_deg) * np.sqrt(random.random((count, 1)))
    axes = (
        np.cos(tilt_rad) * axes + np.sin(tilt_rad) * aside / np.linalg.norm(aside, axis=1)[:, None]
    )
    is_propeller = np.array([keys.curve != "on-off" for keys in listed])
    has_shaft = is_propeller * effects.shaft_lag
    hand = is_propeller * random.permutation(np.resize([1.0, -1.0], count))
    radius_m = _T200_RADIUS_M * propeller_scale(vehicle)
    thrusters = filled(
        THRUSTER,
        count,
        full_n=np.maximum(dynamics.force_high_n, -dynamics.force_low_n),
        lag_s=np.maximum(dynamics.lag_s, np.maximum(has_shaft * _QUICKEST_SHAFT_S, 1e-9)),
        has_shaft=has_shaft,
        start_delay_s=is_propeller * effects.start_delay_s,
        gone_at_mps=is_propeller * effects.thrust_gone_at_mps,
        torque_m=hand * effects.propeller_torque_m,
        momentum_nms=hand * effects.spin_up_kick_nms,
        radius_m=radius_m,
        place_m=places_m,
        axis=axes,
    )
    apart_m = places_m[:, None] - places_m[None]  # to each thruster from each other
    distance_m = np.linalg.norm(apart_m, axis=2)
    for side, sign in (("wash_ahead", -1.0), ("wash_astern", 1.0)):
        behind_m = np.maximum(sign * np.einsum("ijk,jk->ij", apart_m, axes), 0.0)
        off_jet = (distance_m**2 - behind_m**2) / (1.5 * radius_m + 0.3 * behind_m) ** 2
        in_jet = (behind_m > 0) * np.exp(-off_jet) / (1 + behind_m / (16 * radius_m))
        # The frame turns some of every jet aside, on to its neighbours.
        stray = random.uniform(0, 0.4, (count, count))
        stray *= np.exp(-distance_m / (0.3 * length_scale(vehicle)))
        thrusters[side][:, :count] = (
            effects.wash_loss * np.maximum(in_jet, stray) * (1 - np.eye(count))
        )
    return thrusters


@inlined
def _signed_root(value: float) -> float:
    return math.copysign(math.sqrt(abs(value)), value)


@inlined
def _is_waiting(thruster: Record, wanted: float, step_s: float, luck: float) -> bool:
    """A sensorless motor that has stopped, or must turn about, stands while its ESC finds it."""
    if thruster.turning:
        if wanted * thruster.turning > 0 or thruster.shaft * thruster.turning > _STALLS_BELOW:
            return False
        thruster.turning = thruster.waited_s = 0.0
    if not wanted:
        thruster.waited_s = 0.0
        return True
    if not thruster.waited_s:
        slowness = _BAD_START if luck < _BAD_START_CHANCE else 1.0
        thruster.wait_s = slowness * thruster.start_delay_s
    thruster.waited_s += step_s
    if thruster.waited_s - 0.5 * step_s < thruster.wait_s:
        return True
    thruster.turning = math.copysign(1.0, wanted)
    return False


@inlined
def _spin(thruster: Record, steady_n: float, step_s: float, luck: float) -> float:
    """Advance the shaft. Returns its mean force in still water, as a share of full."""
    wanted, before = steady_n / thruster.full_n, thruster.shaft
    if thruster.start_delay_s and _is_waiting(thruster, wanted, step_s, luck):
        thruster.shaft = 0.0
        return 0.0
    kept = math.exp(-step_s / thruster.lag_s)
    kept_mean = (1.0 - kept) * thruster.lag_s / step_s
    if not thruster.has_shaft:  # the lag acts on force
        gap = before * abs(before) - wanted
        thruster.shaft = _signed_root(wanted + kept * gap)
        return float(wanted + kept_mean * gap)
    speed = _signed_root(wanted)
    thruster.shaft = speed + kept * (before - speed)
    mean = speed + kept_mean * (before - speed)
    return float(mean * abs(mean))


@inlined
def thrust_wrench(
    thrusters: Records,
    steady_n: Array,
    through_water: Six,
    depth_m: float,
    down: Triple,
    step_s: float,
    noise: float,
    impulse_ns: Array,
) -> tuple[Six, float]:
    """Advance every shaft, and add to `impulse_ns`. Returns the mean wrench, and the effort."""
    wrench, effort = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0.0
    for at in range(len(thrusters)):
        thruster: Record = thrusters[at]
        before = thruster.shaft
        luck = (1009.0 * (at + 1) * abs(noise)) % 1.0  # one draw's low digits serve them all
        share = _spin(thruster, steady_n[at], step_s, luck)
        place, axis = triple_at(thruster.place_m, 0), triple_at(thruster.axis, 0)
        speed, force_n = _signed_root(share), share * thruster.full_n
        effort += 2.0 * abs(share * speed) / len(thrusters)
        if thruster.gone_at_mps and speed:
            flow = add3(through_water[:3], 1.0, cross(through_water[3:], place))
            advance = dot(flow, axis) / (speed * thruster.gone_at_mps)
            force_n *= min(max(1.0 - advance, _LEAST_IN_FLOW), _MOST_IN_FLOW)
        for other in range(len(thrusters)):
            jet = thrusters[other].shaft
            loss = thruster.wash_ahead[other] if jet > 0 else thruster.wash_astern[other]
            force_n *= 1.0 - min(loss * abs(jet), 1.0)
        # The harder that a propeller pulls, the deeper it draws air.
        cover = (depth_m + dot(place, down)) / thruster.radius_m
        force_n *= min(max((cover + 1.0) / (2.0 + 3.0 * abs(speed)), _IN_AIR), 1.0)
        impulse_ns[at] += force_n * step_s
        twist_nm = thruster.torque_m * force_n
        twist_nm += thruster.momentum_nms * (thruster.shaft - before) / step_s
        wrench = add6(wrench, force_n, axis + cross(place, axis))
        wrench = add6(wrench, -twist_nm, ZERO + axis)
    return wrench, effort
