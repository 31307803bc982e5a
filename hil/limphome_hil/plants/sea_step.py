"""One step of the sea plant, compiled: water, thrusters, hull and contact together."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.model.equations import (
    Motion,
    Six,
    Triple,
    add3,
    add6,
    down_in_body,
    forward_in_ned,
    multiply,
    to_body,
    to_ned,
    triple_at,
)
from limphome.model.state import read_motion, write_motion
from limphome_hil.plants.base import RIDE_COLUMNS, SPECIFIC_FORCE, STATE, TIME, WAVE_HEAD
from limphome_hil.plants.contact import STEP_IN_CONTACT_S, contact_wrench, is_near
from limphome_hil.plants.flow import GRAVITY_MPS2, stir, swell_at, wander
from limphome_hil.plants.hull import hull_acceleration, settling_rate_per_s, through_water
from limphome_hil.plants.thrusters import thrust_wrench
from limphome_hil.records import ZERO, Record, Records, dot, scaled, store
from limphome_hil.rotations import turned

SUBSTEP_S = 0.01
NOISE_COLUMNS = 11
_TETHER_WANDERS_S, _TUG_EVERY_S, _TUG_LASTS_S = 10.0, 45.0, 1.2
_ROCKING_DAMPING = 0.15
_STOPS_ON_DECK_S = 0.1
_MOST_STEPS = 2000  # in a substep


@inlined
def _pull_tether(hull: Record, forward: Triple, step_s: float, noise: Array) -> None:
    for axis in range(3):
        hull.tether_wander[axis] = wander(
            hull.tether_wander[axis], _TETHER_WANDERS_S, step_s, noise[6 + axis]
        )
    wandering = triple_at(hull.tether_wander, 0)
    hull.tug_age_s += step_s
    if hull.tug_age_s > _TUG_LASTS_S and math.erfc(noise[9] / 2**0.5) < 2 * step_s / _TUG_EVERY_S:
        way = add3(scaled(0.5, wandering), -1.0, forward)
        store(hull.tug_way, 0, scaled(dot(way, way) ** -0.5, way))
        hull.tug_age_s, hull.tug_size = 0.0, math.exp(0.3 * noise[6])
    tug = hull.tug_size * math.sin(math.pi * min(hull.tug_age_s / _TUG_LASTS_S, 1.0))
    pull_n = scaled(hull.tether_pull_n / 3**0.5, wandering)
    store(hull.tether_n, 0, add3(pull_n, hull.tether_tug_n * tug, triple_at(hull.tug_way, 0)))


@inlined
def _move_water(
    hull: Record, waves: Records, place_m: Triple, time_s: float, step_s: float, noise: Array
) -> tuple[float, float, float]:
    """Returns the pressure head, and the swell's velocity and acceleration downwards."""
    if hull.afloat:
        place_m = place_m[0], place_m[1], 0.0
    swell_mps, swell_mps2, hull.surface_m, head_m = swell_at(waves, place_m, time_s)
    stir(hull.eddy_drive, hull.eddy, hull.eddy_rate, step_s, noise)
    size = hull.turbulence_mps
    flow = add3(add3(triple_at(hull.current_mps, 0), 1.0, swell_mps), size, triple_at(hull.eddy, 0))
    store(hull.flow_mps, 0, flow)
    store(hull.flow_mps2, 0, add3(swell_mps2, size, triple_at(hull.eddy_rate, 0)))
    store(hull.swirl_rps, 0, scaled(size / hull.eddy_size_m, triple_at(hull.eddy, 3)))
    if hull.planar:
        hull.flow_mps[2] = hull.flow_mps2[2] = hull.swirl_rps[0] = hull.swirl_rps[1] = 0.0
    return head_m, swell_mps[2], swell_mps2[2]


@inlined
def _moved(start: Motion, middle: Motion, slope: Six, step_s: float) -> Motion:
    """From `start`, at the rates of `middle`."""
    position_m = add3(start[0], step_s, to_ned(middle[1], middle[2][:3]))
    return (
        position_m,
        turned(start[1], scaled(step_s, middle[2][3:])),
        add6(start[2], step_s, slope),
    )


@inlined
def _advance(
    hull: Record, obstacles: Records, motion: Motion, thrust: Six, step_s: float
) -> Motion:
    """By the midpoint rule, in as many steps as drag and contact need."""
    half_m = triple_at(hull.half_m, 0)
    rate_per_s = 2.0 * settling_rate_per_s(hull, through_water(hull, motion))
    touches = is_near(obstacles, motion[0], dot(half_m, half_m) ** 0.5 + 0.05)
    if touches:
        rate_per_s = max(rate_per_s, 1.0 / STEP_IN_CONTACT_S)
    steps = 1 + int(min(rate_per_s * step_s, _MOST_STEPS))
    middle = motion
    for stage in range(2 * steps):
        applied = thrust
        if touches:
            applied = add6(thrust, 1.0, contact_wrench(obstacles, middle, half_m, hull.corner_kg))
        slope = hull_acceleration(hull, middle, applied)
        if hull.is_on_deck:
            slope = add6(ZERO + ZERO, -1.0 / _STOPS_ON_DECK_S, middle[2])
        middle = _moved(motion, middle, slope, (1.0 if stage & 1 else 0.5) * step_s / steps)
        if stage & 1:
            motion = middle
    return motion


@inlined
def _rocked(hull: Record, motion: Motion, heave_mps: float, step_s: float) -> tuple[Motion, Triple]:
    """A boat as its sensors ride: on the surface, and swinging about the surface's slope.

    Also returns what that adds to its angular acceleration.
    """
    position_m, attitude, velocity = motion
    sideways = to_body(attitude, triple_at(hull.flow_mps2, 0))
    slope_rad = sideways[1] / GRAVITY_MPS2, -sideways[0] / GRAVITY_MPS2
    for axis in range(2):
        natural_rps = hull.rocking_rps * (1.0 + 0.3 * axis)
        swing = natural_rps * (slope_rad[axis] - hull.tilt_rad[axis])
        hull.tilt_rps2[axis] = natural_rps * (swing - 2 * _ROCKING_DAMPING * hull.tilt_rps[axis])
        hull.tilt_rps[axis] += step_s * hull.tilt_rps2[axis]
        hull.tilt_rad[axis] += step_s * hull.tilt_rps[axis]
    tilt = turned((1.0, 0.0, 0.0, 0.0), (hull.tilt_rad[0], hull.tilt_rad[1], 0.0))
    linear = to_body(tilt, (velocity[0], velocity[1], heave_mps))
    angular = add3(to_body(tilt, velocity[3:]), 1.0, (hull.tilt_rps[0], hull.tilt_rps[1], 0.0))
    risen_m = position_m[0], position_m[1], position_m[2] - hull.surface_m
    swinging = hull.tilt_rps2[0], hull.tilt_rps2[1], 0.0
    return (risen_m, multiply(attitude, tilt), linear + angular), swinging


@compiled
def sea_step(
    hulls: Records,
    thrusters: Records,
    waves: Records,
    obstacles: Records,
    state: Array,
    steady_n: Array,
    time_s: float,
    duration_s: float,
    noise: Array,
    force_n: Array,
) -> Array:
    """A substep for each row of noise. Updates `state`, fills `force_n` and returns the ride."""
    hull: Record = hulls[0]
    ride, step_s = np.empty((len(noise), RIDE_COLUMNS)), duration_s / len(noise)
    motion = read_motion(state)
    force_n[:] = 0.0
    for row in range(len(noise)):
        before, now_s = motion, time_s + (row + 0.5) * step_s
        head_m, heave_mps, heave_mps2 = _move_water(
            hull, waves, motion[0], now_s, step_s, noise[row]
        )
        _pull_tether(hull, forward_in_ned(motion[1]), step_s, noise[row])
        depth_m = motion[0][2] + hull.surface_m if hull.has_surface else 1e6
        thrust, effort = thrust_wrench(
            thrusters, steady_n, through_water(hull, motion), -1e6 if hull.is_on_deck else depth_m,
            down_in_body(motion[1]), step_s, noise[row, 10], force_n,
        )  # fmt: skip
        motion = _advance(hull, obstacles, motion, thrust, step_s)

        gained = add3(to_ned(motion[1], motion[2][:3]), -1.0, to_ned(before[1], before[2][:3]))
        felt_mps2 = add3((0.0, 0.0, -hull.gravity_mps2), 1.0 / step_s, gained)
        spin_up = scaled(1.0 / step_s, add3(motion[2][3:], -1.0, before[2][3:]))
        ridden = motion
        if hull.afloat and not hull.is_on_deck:
            ridden, swinging = _rocked(hull, motion, heave_mps, step_s)
            felt_mps2 = add3(felt_mps2, heave_mps2, (0.0, 0.0, 1.0))
            spin_up = add3(spin_up, 1.0, swinging)
        ride[row, TIME] = time_s + (row + 1) * step_s
        write_motion(ride[row, STATE:], ridden)
        store(ride[row], SPECIFIC_FORCE, to_body(ridden[1], felt_mps2) + spin_up)
        store(ride[row], WAVE_HEAD, (0.0 if hull.planar or hull.is_on_deck else head_m, effort))
    write_motion(state, motion)
    for at in range(len(force_n)):
        force_n[at] /= duration_s
    return ride
