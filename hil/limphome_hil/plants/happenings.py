"""Turns a scenario's disturbances into the figures that the sea plant reads."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.state import ATTITUDE, LINEAR, POSITION, rotated_to_ned
from limphome_hil.plants.contact import GROUND, LINE, OBSTACLE, PLANE
from limphome_hil.records import Records, filled
from limphome_hil.scenario import Disturbance, ScenarioFile

_OBSTACLE_KINDS = ("seabed", "wall", "grounding", "snag")
HULL_KINDS = (*_OBSTACLE_KINDS, "out-of-water", "flooding", "payload")  # the ideal plant has none
_GAP_M = 0.05  # to a seabed or wall that is given no place
_SNAG_ASTERN_M, _SNAG_GIVE_M = 2.0, 0.3  # the give is under all the thrust there is
_GROUND_HOLDS, _GROUND_GIVE_M = 1.5, 0.03


class Happenings:
    def __init__(self, file: ScenarioFile, dynamics: Dynamics, hull: Records) -> None:
        felt = [each for each in file.disturbance if each.kind in (*HULL_KINDS, "current", "push")]
        self._disturbances = sorted(felt, key=lambda each: each.at_s)
        self._current_mps, self._hull = file.world.current_mps, hull
        self._thrust_n = float(scales.gross_wrench(dynamics)[:, :3].max()) or 1.0
        self._placed: dict[int, Records] = {}
        self.obstacles = filled(OBSTACLE, 0)
        self.next_change_s = 0.0

    def update(self, time_s: float, state: Array) -> None:
        """Call it once `next_change_s` has come."""
        current_mps, push_n, load_n, load_nm = self._current_mps, np.zeros(3), 0.0, np.zeros(3)
        held = dict(zip(self._placed, self.obstacles[:, None], strict=True))
        self._placed, is_on_deck = {}, False
        edges_s = [edge for each in self._disturbances for edge in (each.at_s, each.until_s or 0.0)]
        self.next_change_s = min((s for s in edges_s if s > time_s + 1e-6), default=math.inf) - 1e-6
        for at, each in enumerate(self._disturbances):
            share = float(each.active_at(time_s))
            if each.kind == "flooding" and each.until_s and time_s + 1e-6 >= each.at_s:
                share = min((time_s - each.at_s) / (each.until_s - each.at_s), 1.0)
                self.next_change_s = time_s if share < 1.0 else self.next_change_s
            if not share:
                continue
            current_mps = each.current_mps or current_mps
            push_n += each.force_n or 0.0
            load_n += share * (each.weight_n or 0.0)
            load_nm += share * (each.weight_n or 0.0) * np.array(each.place_m)
            is_on_deck |= each.kind == "out-of-water"
            if each.kind in _OBSTACLE_KINDS:
                self._placed[at] = held[at] if at in held else self._place(each, state)
        self.obstacles = np.concatenate([filled(OBSTACLE, 0), *self._placed.values()])
        hull = self._hull[0]
        hull["current_mps"], hull["push_n"], hull["is_on_deck"] = current_mps, push_n, is_on_deck
        hull["load_n"], hull["load_nm"] = load_n, load_nm
        if hull["afloat"] and hull["weight_n"]:  # a laden boat sits deeper
            hull["drag_share"] = max(1.0 + load_n / hull["weight_n"], 0.1)

    def _place(self, each: Disturbance, state: Array) -> Records:
        """What the scenario gives no place appears just where the vehicle will meet it."""
        hull, position_m, attitude = self._hull[0], state[POSITION], state[ATTITUDE]
        axes_m = rotated_to_ned(attitude, np.diag(hull["half_m"]))
        if each.kind == "grounding":
            keel_m = hull["half_m"] * (0.6, 0.4, 1.0)
            hold_n = each.hold_n or _GROUND_HOLDS * self._thrust_n
            return filled(
                OBSTACLE, kind=GROUND, hull_m=keel_m, hold_n=hold_n,
                anchor_m=position_m + rotated_to_ned(attitude, keel_m),
                stiffness_n_per_m=min(hold_n / _GROUND_GIVE_M, 1e4 * hull["corner_kg"]),
            )  # fmt: skip
        way = rotated_to_ned(attitude, state[LINEAR] + (1e-3, 0.0, 0.0))
        bearing_rad = math.atan2(way[1], way[0])
        if each.bearing_deg is not None:
            bearing_rad = math.radians(each.bearing_deg)
        elif each.kind == "wall" and each.position_m:
            north_m, east_m, _ = each.position_m - position_m
            bearing_rad = math.atan2(east_m, north_m)
        ahead = np.array([math.cos(bearing_rad), math.sin(bearing_rad), 0.0])
        if each.kind == "snag":
            stern_m = position_m + rotated_to_ned(attitude, hull["tether_at_m"])
            anchor_m = each.position_m or stern_m - _SNAG_ASTERN_M * ahead
            return filled(
                OBSTACLE, kind=LINE, hull_m=hull["tether_at_m"], anchor_m=anchor_m,
                slack_m=math.dist(anchor_m, stern_m),
                stiffness_n_per_m=self._thrust_n / _SNAG_GIVE_M,
            )  # fmt: skip
        inward = ahead if each.kind == "wall" else np.array([0.0, 0.0, 1.0])
        touching_m = position_m @ inward + np.abs(axes_m @ inward).sum()
        given_m = each.depth_m if each.position_m is None else each.position_m @ inward
        # One that would appear inside the hull would throw it, so it appears against it.
        along_m = touching_m + _GAP_M if given_m is None else max(given_m, touching_m)
        return filled(
            OBSTACLE, kind=PLANE, inward=inward, anchor_m=along_m * inward, friction=each.friction
        )
