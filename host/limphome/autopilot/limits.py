"""Where a mission may go: its depth limits, fence and keep-out spheres."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from limphome.arrays import Array
from limphome.files import FileTable, Number, Positive

MAX_CORNERS = 100
MAX_KEEP_OUTS = 32

_Metres = Annotated[float, Field(strict=True, ge=-1e6, le=1e6)]
Place = Annotated[tuple[_Metres, ...], Field(min_length=3, max_length=3)]
_Corner = Annotated[tuple[_Metres, ...], Field(min_length=2, max_length=2)]


class Limits(FileTable):
    min_depth_m: Number | None = None
    max_depth_m: Number | None = None
    max_speed_mps: Positive | None = None
    max_tilt_deg: Annotated[Positive, Field(le=180)] | None = None

    @model_validator(mode="after")
    def _depths_leave_room(self) -> Self:
        least, most = self.min_depth_m, self.max_depth_m
        if least is not None and most is not None and least >= most:
            raise ValueError("min_depth_m is not above max_depth_m. Depth grows downward.")
        return self


class Fence(FileTable):
    """A circle or a polygon, seen from above, to stay inside."""

    center_m: Annotated[tuple[_Metres, ...], Field(min_length=2, max_length=3)] | None = None
    radius_m: Positive | None = None
    polygon_m: (
        Annotated[tuple[_Corner, ...], Field(min_length=3, max_length=MAX_CORNERS)] | None
    ) = None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        circle = [self.center_m is not None, self.radius_m is not None]
        if circle != [self.polygon_m is None] * 2:
            raise ValueError("Give either center_m and radius_m, or polygon_m.")
        return self


class KeepOut(FileTable):
    center_m: Place
    radius_m: Positive


class Waters:
    """The allowed space. For a planar vehicle depth is ignored, and a sphere is a circle."""

    def __init__(
        self, limits: Limits, fence: Fence | None, keep_outs: tuple[KeepOut, ...], planar: bool
    ) -> None:
        self.kept = np.array([1.0, 1.0, not planar])
        depths = (1.0, limits.min_depth_m), (-1.0, limits.max_depth_m)
        self._depths = [(sign, depth) for sign, depth in depths if depth is not None and not planar]
        self.centres_m = np.array([each.center_m for each in keep_outs]).reshape(-1, 3) * self.kept
        self.radii_m = np.array([each.radius_m for each in keep_outs])
        self._circle = fence if fence and fence.radius_m else None
        corners = np.array(fence.polygon_m if fence and fence.polygon_m else []).reshape(-1, 2)
        self.corners_m = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
        self._edges_m = np.roll(self.corners_m, -1, axis=0) - self.corners_m
        self.is_open = not (self._depths or fence or keep_outs)

    def walls(self, position_m: Array) -> Array:
        """A row for each boundary: the unit normal into allowed space, then the clearance."""
        rows = [np.array([[0.0, 0.0, s, s * (position_m[2] - depth)]]) for s, depth in self._depths]
        if len(self.radii_m):
            rows.append(
                _away(position_m * self.kept - self.centres_m) - np.outer(self.radii_m, _LAST)
            )
        if self._circle and self._circle.center_m and self._circle.radius_m:
            outward = _away(np.r_[position_m[:2] - self._circle.center_m[:2], 0.0][None])
            rows.append(self._circle.radius_m * _LAST - outward)
        if len(self.corners_m):
            offsets_m = _from_segments(position_m[:2], self.corners_m, self._edges_m)
            edges = _away(np.c_[offsets_m, np.zeros(len(offsets_m))])
            rows.append(edges if self._is_inside(position_m) else -edges[[edges[:, 3].argmin()]])
        return np.concatenate([*rows, np.empty((0, 4))])

    def clearance_m(self, position_m: Array) -> float:
        """Negative outside."""
        return float(self.walls(position_m)[:, 3].min(initial=math.inf))

    def leg_clearances_m(self, start_m: Array, ends_m: Array) -> Array:
        """How near each straight leg comes to a sphere or a polygon's edge.

        The other boundaries are convex, so a leg clears them if its ends do.
        """
        legs_m = ((ends_m - start_m) * self.kept)[:, None]
        to_centres_m = _from_segments(self.centres_m, start_m * self.kept, legs_m)
        least_m = (np.linalg.norm(to_centres_m, axis=-1) - self.radii_m).min(
            axis=1, initial=math.inf
        )
        if len(self.corners_m):
            start, legs, corners, edges = (
                start_m[:2],
                legs_m[..., :2],
                self.corners_m,
                self._edges_m,
            )
            to_corners_m = np.linalg.norm(_from_segments(corners, start, legs), axis=-1).min(axis=1)
            straddles = _side(legs, corners - start) * _side(legs, corners + edges - start) < 0
            crosses = _side(edges, start - corners) * _side(edges, start + legs - corners) < 0
            least_m = np.minimum(
                least_m, np.where((straddles & crosses).any(axis=1), -1, to_corners_m)
            )
        return np.asarray(least_m)

    def _is_inside(self, position_m: Array) -> bool:
        """By the winding of the corners around the position."""
        rays = self.corners_m - position_m[:2]
        next_rays = rays + self._edges_m
        return bool(
            abs(np.arctan2(_side(rays, next_rays), (rays * next_rays).sum(1)).sum()) > np.pi
        )


_LAST = np.array([0.0, 0.0, 0.0, 1.0])


def _side(a: Array, b: Array) -> Array:
    return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])


def _away(offsets_m: Array) -> Array:
    """Each offset as its direction and its length."""
    lengths_m = np.linalg.norm(offsets_m, axis=1, keepdims=True)
    return np.hstack([offsets_m / (lengths_m + 1e-12), lengths_m])


def _from_segments(point: Array, starts: Array, spans: Array) -> Array:
    """The offset of a point from the nearest point of each segment; the arguments broadcast."""
    along = ((point - starts) * spans).sum(axis=-1) / ((spans * spans).sum(axis=-1) + 1e-12)
    return np.asarray(point - starts - along.clip(0.0, 1.0)[..., None] * spans)
