"""The shortest way around keep-out spheres and the inner corners of a fence."""

import math
from itertools import product

import numpy as np

from limphome.arrays import Array
from limphome.autopilot.limits import Waters

# Posts stand 45° apart around a sphere, far enough out that the leg between two clears it.
_OUTWARD = 1.02 / math.cos(math.pi / 8)


def detour(waters: Waters, start_m: Array, goal_m: Array, margin_m: float) -> list[Array] | None:
    """The points to pass on the way: none if the way is straight, None if there is no way."""
    # A vehicle that is already too close may leave the way it can.
    leaving_m = min(margin_m, waters.clearance_m(start_m)) - 1e-3
    # One that is out of bounds goes straight, and the nearest boundary turns it back in.
    if leaving_m < -1e-3 or waters.leg_clearances_m(start_m, goal_m[None])[0] >= leaving_m:
        return []
    nodes_m = np.array([start_m, goal_m, *_posts(waters, start_m, goal_m, margin_m)])
    still_m = np.linalg.norm(nodes_m - goal_m, axis=1)
    so_far_m = np.where(np.arange(len(nodes_m)) == 0, 0.0, np.inf)
    came_from, is_done = np.zeros(len(nodes_m), int), np.zeros(len(nodes_m), bool)
    while True:  # A*, looking from a post only once it is reached
        guess_m = np.where(is_done, np.inf, so_far_m + still_m)
        node = int(guess_m.argmin())
        if guess_m[node] == np.inf:
            return None
        if node == 1:
            break
        is_done[node] = True
        needed_m = leaving_m if node == 0 else margin_m - 1e-3
        via_m = so_far_m[node] + np.linalg.norm(nodes_m - nodes_m[node], axis=1)
        better = (via_m < so_far_m) & (waters.leg_clearances_m(nodes_m[node], nodes_m) >= needed_m)
        so_far_m[better], came_from[better] = via_m[better], node
    points = []
    while node := int(came_from[node]):
        points.append(nodes_m[node])
    return points[::-1]


def _posts(waters: Waters, start_m: Array, goal_m: Array, margin_m: float) -> list[Array]:
    ways = np.unique(np.array([*product((-1.0, 0.0, 1.0), repeat=3)]) * waters.kept, axis=0)
    ways = ways[ways.any(axis=1)]
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    # A corner is passed like a sphere of no size, at the depth half-way along the trip.
    depth_m = 0.5 * (start_m[2] + goal_m[2])
    posts = [
        centre_m
        + (0.0, 0.0, depth_m * (1 - waters.kept[2]))
        + way * _OUTWARD * (radius_m + 1.5 * margin_m)
        for centre_m, radius_m in zip(waters.centres_m, waters.radii_m, strict=True)
        for way in ways
    ]
    # The depth limits may leave none of those, so each sphere also gets a ring at the trip's depth.
    level = ways[ways[:, 2] == 0]
    for (north_m, east_m, down_m), radius_m in zip(waters.centres_m, waters.radii_m, strict=True):
        ring_m2 = (radius_m + 1.5 * margin_m) ** 2 - (depth_m - down_m) ** 2
        if ring_m2 > 0 and waters.kept[2]:
            posts += list((north_m, east_m, depth_m) + level * _OUTWARD * math.sqrt(ring_m2))
    for corner_m in waters.corners_m:
        posts += list(np.r_[corner_m, depth_m] + level * 2.0 * margin_m)
    least_m = min(margin_m, waters.clearance_m(start_m), waters.clearance_m(goal_m)) - 1e-9
    return [post for post in posts if waters.clearance_m(post) >= least_m]
