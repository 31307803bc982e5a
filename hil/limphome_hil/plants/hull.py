"""The hull's figures for one run, and its equations of motion in water that moves.

    M_RB dν/dt + C_RB(ν)ν + M_A dνr/dt + C_A(νr)νr + D(νr)νr = τ + weight + pressure

ν is over ground and νr through the water. The pressure that holds the water up, and that
accelerates it, acts alike on the water that the hull displaces.
"""

import itertools

import numpy as np

from limphome.arrays import Array
from limphome.compiled import inlined
from limphome.model import equations
from limphome.model.dynamics import Dynamics
from limphome.model.equations import (
    Motion,
    Six,
    Triple,
    add3,
    add6,
    coriolis_wrench,
    cross,
    down_in_body,
    to_body,
    triple_at,
)
from limphome.model.vehicle import Vehicle
from limphome_hil.plants.contact import force_at
from limphome_hil.plants.flow import GRAVITY_MPS2
from limphome_hil.records import ZERO, Record, Records, dot, filled, layout, scaled
from limphome_hil.water import Effects, any_way, length_scale

HULL = layout(
    "planar afloat has_surface gravity_mps2 weight_n buoyancy_n displaced_kg corner_kg"
    " turbulence_mps eddy_size_m tether_pull_n tether_drag_kg_per_m tether_tug_n rocking_rps"
    # Set by what happens in the scenario.
    " is_on_deck drag_share"
    # Carried from step to step.
    " tug_age_s tug_size surface_m",
    rigid_mass=36, added_mass=36, inverse_mass=36, linear_drag=36, quadratic_drag=36,
    gravity_at_m=3, buoyancy_at_m=3, drag_at_m=3, tether_at_m=3, half_m=3,
    current_mps=3, push_n=3, load_n=1, load_nm=3,
    eddy_drive=6, eddy=6, eddy_rate=6, tether_wander=3, tug_way=3,
    flow_mps=3, flow_mps2=3, swirl_rps=3, tether_n=3, tilt_rad=2, tilt_rps=2, tilt_rps2=2,
)  # fmt: skip
_HALF_BLUEROV2_M = np.array([0.23, 0.17, 0.125])


def draw_hull(
    vehicle: Vehicle, dynamics: Dynamics, effects: Effects, random: np.random.Generator
) -> Records:
    """`dynamics` is the vehicle with its model error."""
    body, length = vehicle.file.body, length_scale(vehicle)
    weight_n = body.mass_kg * vehicle.file.gravity_mps2
    buoyancy_n = weight_n - dynamics.net_weight_n + effects.buoyancy_error * weight_n
    reach_m = np.abs([keys.position_m for keys in vehicle.file.thruster]).max(axis=0)
    half_m = np.maximum(length * _HALF_BLUEROV2_M, reach_m)
    inverse_mass = dynamics.values()[equations.INVERSE_MASS :][:36]
    # The error in inertia goes with the added mass: in water the two cannot be told apart.
    rigid_mass = body.rigid_mass_matrix()
    eddy = random.normal(size=6)
    return filled(
        HULL,
        planar=dynamics.planar,
        afloat=dynamics.planar and dynamics.in_fluid,
        has_surface=effects.surface,
        gravity_mps2=vehicle.file.gravity_mps2,
        weight_n=weight_n,
        buoyancy_n=buoyancy_n,
        displaced_kg=buoyancy_n / GRAVITY_MPS2 if weight_n else body.mass_kg,
        corner_kg=_corner_kg(inverse_mass.reshape(6, 6), half_m),
        turbulence_mps=effects.turbulence_mps,
        eddy_size_m=4 * half_m[0],
        tether_pull_n=effects.tether_pull_n,
        tether_drag_kg_per_m=effects.tether_drag_kg_per_m,
        tether_tug_n=effects.tether_tug_n,
        rocking_rps=random.uniform(4.0, 6.0) / length**0.5,
        drag_share=1.0,
        tug_age_s=1e9,
        rigid_mass=rigid_mass.ravel(),
        added_mass=(dynamics.mass - rigid_mass).ravel(),
        inverse_mass=inverse_mass,
        linear_drag=dynamics.linear_drag.ravel(),
        quadratic_drag=dynamics.quadratic_drag.ravel(),
        gravity_at_m=body.center_of_gravity_m,
        buoyancy_at_m=body.center_of_buoyancy_m + any_way(random, effects.buoyancy_offset_m),
        drag_at_m=any_way(random, effects.drag_offset_m),
        tether_at_m=half_m * (-1.0, *random.uniform(-0.2, 0.2, 2)),
        half_m=half_m,
        eddy_drive=eddy,
        eddy=eddy,
        tether_wander=random.normal(size=3),
    )


def _corner_kg(inverse_mass: Array, half_m: Array) -> float:
    """The least that a corner of the hull seems to weigh, to something that pushes it."""
    corners_m = half_m * np.array(list(itertools.product((-1, 1), repeat=3)))
    levers = [np.hstack([np.eye(3), np.cross(corner_m, np.eye(3))]) for corner_m in corners_m]
    return float(1 / max(np.linalg.eigvalsh(j @ inverse_mass @ j.T).max() for j in levers))


@inlined
def _row(matrix: Array, first: int, x: Six) -> float:
    return float(dot(triple_at(matrix, first), x[:3]) + dot(triple_at(matrix, first + 3), x[3:]))


@inlined
def _times(m: Array, x: Six) -> Six:
    return (
        _row(m, 0, x), _row(m, 6, x), _row(m, 12, x), _row(m, 18, x), _row(m, 24, x), _row(m, 30, x)
    )  # fmt: skip


@inlined
def through_water(hull: Record, motion: Motion) -> Six:
    flow = to_body(motion[1], triple_at(hull.flow_mps, 0))
    return add6(motion[2], -1.0, flow + ZERO)


@inlined
def _wetted(hull: Record, depth_m: float, down: Triple) -> tuple[float, Triple]:
    """The share of the hull that is under water, and that part's centre. It is four columns."""
    centre_m, half_m = triple_at(hull.buoyancy_at_m, 0), triple_at(hull.half_m, 0)
    if not hull.has_surface or depth_m > half_m[0] + half_m[1] + half_m[2]:
        return 1.0, centre_m
    wet, moment_m = 0.0, ZERO
    for column in range(4):
        offset_m = half_m[0] * (0.5 - (column & 1)), half_m[1] * (0.5 - (column >> 1)), 0.0
        share = min(max(0.5 + (depth_m + dot(offset_m, down)) / (2 * half_m[2]), 0.0), 1.0)
        offset_m = add3(offset_m, (1.0 - share) * half_m[2], down)
        wet, moment_m = wet + share / 4, add3(moment_m, share / 4, offset_m)
    return wet, add3(centre_m, 1.0 / max(wet, 1e-9), moment_m)


@inlined
def _drag(hull: Record, relative: Six) -> Six:
    place_m = triple_at(hull.drag_at_m, 0)
    u, v, w = add3(relative[:3], 1.0, cross(relative[3:], place_m))
    p, q, r = add3(relative[3:], -1.0, triple_at(hull.swirl_rps, 0))
    squared = abs(u) * u, abs(v) * v, abs(w) * w, abs(p) * p, abs(q) * q, abs(r) * r
    drag = _times(hull.linear_drag, (u, v, w, p, q, r))
    drag = add6(drag, 1.0, _times(hull.quadratic_drag, squared))
    return add6(force_at(place_m, drag[:3]), 1.0, ZERO + drag[3:])


@inlined
def _tether(hull: Record, motion: Motion, relative: Six) -> Six:
    place_m = triple_at(hull.tether_at_m, 0)
    flow = add3(relative[:3], 1.0, cross(relative[3:], place_m))
    pull_n = to_body(motion[1], triple_at(hull.tether_n, 0))
    return force_at(
        place_m, add3(pull_n, -hull.tether_drag_kg_per_m * dot(flow, flow) ** 0.5, flow)
    )


@inlined
def hull_acceleration(hull: Record, motion: Motion, applied: Six) -> Six:
    """dν/dt, under this wrench of thrust and contact."""
    position_m, attitude, velocity = motion
    down, relative = down_in_body(attitude), through_water(hull, motion)
    wet, wet_at_m = _wetted(hull, position_m[2] + hull.surface_m, down)
    flow_mps2 = to_body(attitude, triple_at(hull.flow_mps2, 0))
    flow = add3(velocity[:3], -1.0, relative[:3])

    fluid = _times(hull.added_mass, add3(flow_mps2, -1.0, cross(velocity[3:], flow)) + ZERO)
    fluid = add6(fluid, -1.0, coriolis_wrench(relative, _times(hull.added_mass, relative)))
    fluid = add6(fluid, -hull.drag_share, _drag(hull, relative))
    pressure_n = add3(scaled(-hull.buoyancy_n, down), hull.displaced_kg, flow_mps2)
    # A boat floats with its buoyancy under its weight, wherever the file puts them.
    fluid = add6(
        fluid,
        1.0,
        force_at(triple_at(hull.gravity_at_m, 0) if hull.afloat else wet_at_m, pressure_n),
    )
    fluid = add6(fluid, 1.0, _tether(hull, motion, relative))

    wrench = add6(applied, wet, fluid)
    wrench = add6(wrench, hull.weight_n, force_at(triple_at(hull.gravity_at_m, 0), down))
    load = scaled(hull.load_n[0], down) + cross(triple_at(hull.load_nm, 0), down)
    wrench = add6(add6(wrench, 1.0, load), 1.0, triple_at(hull.push_n, 0) + ZERO)
    wrench = add6(wrench, -1.0, coriolis_wrench(velocity, _times(hull.rigid_mass, velocity)))
    return _times(hull.inverse_mass, wrench)


@inlined
def settling_rate_per_s(hull: Record, relative: Six) -> float:
    """How fast the quickest motion goes; a step must be short beside it."""
    fastest = 0.0
    for axis in range(6):
        entry = 7 * axis
        damping = hull.linear_drag[entry] + 2 * hull.quadratic_drag[entry] * abs(relative[axis])
        fastest = max(fastest, hull.drag_share * damping * hull.inverse_mass[entry])
    return float(fastest + 4 * dot(relative[3:], relative[3:]) ** 0.5)
