"""What the hull can touch, or be held by."""

import math

from limphome.compiled import inlined
from limphome.model.equations import Motion, Six, Triple, add3, add6, cross, to_body, to_ned
from limphome.model.equations import triple_at as triple
from limphome_hil.records import ZERO, Record, Records, dot, layout, scaled, store

PLANE, LINE, GROUND = 1.0, 2.0, 3.0
# A plane passes through `anchor_m`. A line of `slack_m`, or the ground, ties `hull_m` to it.
OBSTACLE = layout("kind friction slack_m hold_n stiffness_n_per_m", anchor_m=3, inward=3, hull_m=3)
# For each kilogram that a corner of the hull seems to weigh.
_STIFFNESS, _DAMPING, _GRIP = 3600.0, 40.0, 300.0
STEP_IN_CONTACT_S = 0.0006  # the grip of all eight corners is stable at this step
_LINE_DAMPING_S = 0.05


@inlined
def force_at(place_m: Triple, force_n: Triple) -> Six:
    return force_n + cross(place_m, force_n)


@inlined
def is_near(obstacles: Records, position_m: Triple, reach_m: float) -> bool:
    for at in range(len(obstacles)):
        obstacle: Record = obstacles[at]
        offset_m = add3(position_m, -1.0, triple(obstacle.anchor_m, 0))
        if obstacle.kind != PLANE or dot(offset_m, triple(obstacle.inward, 0)) > -reach_m:
            return True
    return False


@inlined
def _plane_wrench(plane: Record, motion: Motion, half_m: Triple, corner_kg: float) -> Six:
    position_m, attitude, velocity = motion
    inward = to_body(attitude, triple(plane.inward, 0))
    origin_m = dot(add3(position_m, -1.0, triple(plane.anchor_m, 0)), triple(plane.inward, 0))
    wrench = ZERO + ZERO
    for corner in range(8):
        place_m = (
            half_m[0] * (1 - 2 * (corner & 1)),
            half_m[1] * (1 - (corner & 2)),
            half_m[2] * (1 - (corner & 4) // 2),
        )
        sunk_m = origin_m + dot(place_m, inward)
        if sunk_m > 0.0:
            moving = add3(velocity[:3], 1.0, cross(velocity[3:], place_m))
            closing = dot(moving, inward)
            press_n = corner_kg * max(_STIFFNESS * sunk_m + _DAMPING * closing, 0.0)
            sliding = add3(moving, -closing, inward)
            slip_mps = math.sqrt(dot(sliding, sliding)) + 1e-12
            grip = min(plane.friction * press_n / slip_mps, corner_kg * _GRIP)
            force_n = add3(scaled(-press_n, inward), -grip, sliding)
            wrench = add6(wrench, 1.0, force_at(place_m, force_n))
    return wrench


@inlined
def _tie_wrench(tie: Record, motion: Motion) -> Six:
    position_m, attitude, velocity = motion
    place_m = triple(tie.hull_m, 0)
    point_m = add3(position_m, 1.0, to_ned(attitude, place_m))
    moving = to_ned(attitude, add3(velocity[:3], 1.0, cross(velocity[3:], place_m)))
    away_m = add3(point_m, -1.0, triple(tie.anchor_m, 0))
    length_m = math.sqrt(dot(away_m, away_m)) + 1e-12
    if tie.kind == LINE:
        stretch_m = length_m - tie.slack_m
        pull_m = stretch_m + _LINE_DAMPING_S * dot(moving, away_m) / length_m
        pull_n = tie.stiffness_n_per_m * max(pull_m, 0.0) if stretch_m > 0.0 else 0.0
        return force_at(place_m, to_body(attitude, scaled(-pull_n / length_m, away_m)))
    # Ground sticks, then slips: its anchor is dragged along once it holds all that it can.
    give_m = tie.hold_n / tie.stiffness_n_per_m
    if length_m > give_m:
        away_m = scaled(give_m / length_m, away_m)
        store(tie.anchor_m, 0, add3(point_m, -1.0, away_m))
    force_n = scaled(-tie.stiffness_n_per_m, add3(away_m, _LINE_DAMPING_S, moving))
    held = min(1.0, tie.hold_n / (math.sqrt(dot(force_n, force_n)) + 1e-12))
    return force_at(place_m, to_body(attitude, scaled(held, force_n)))


@inlined
def contact_wrench(obstacles: Records, motion: Motion, half_m: Triple, corner_kg: float) -> Six:
    wrench = ZERO + ZERO
    for at in range(len(obstacles)):
        if obstacles[at].kind == PLANE:
            wrench = add6(wrench, 1.0, _plane_wrench(obstacles[at], motion, half_m, corner_kg))
        else:
            wrench = add6(wrench, 1.0, _tie_wrench(obstacles[at], motion))
    return wrench
