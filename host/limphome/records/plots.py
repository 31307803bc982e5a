"""The pictures of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limphome.arrays import Array
from limphome.model.state import ATTITUDE, POSITION, euler_from_quaternion
from limphome.records.page import BLUE, GREEN, GREY, ORANGE, RED, drawing, thinned

_HULLS_DRAWN = 14
_MOST_MARKS = 30


@dataclass(frozen=True, eq=False)
class Track:
    title: str
    time_s: Array
    states: Array
    distance_m: Array  # to the goal of the moment
    faults_s: Sequence[float] = ()
    diagnoses_s: Sequence[float] = ()
    places: Sequence[tuple[str, Sequence[float]]] = field(default_factory=list)


def overview(tracks: Sequence[Track]) -> Figure:
    """Each track from above, and beside them the distance to the goal and the depth."""
    with drawing(11.0, 5.0) as figure:
        grid = figure.add_gridspec(2, len(tracks) + 1, width_ratios=[1] * len(tracks) + [1.25])
        distance, depth = figure.add_subplot(grid[0, -1]), figure.add_subplot(grid[1, -1])
        maps: list[Axes] = []
        for column, (track, colour) in enumerate(zip(tracks, (BLUE, ORANGE), strict=False)):
            maps.append(figure.add_subplot(grid[:, column]))
            _from_above(maps[-1], track, colour)
            distance.plot(*thinned(track.time_s, track.distance_m), color=colour, label=track.title)
            depth.plot(*thinned(track.time_s, track.states[:, 2]), color=colour)
        for axes in maps:  # one scale for all
            for other in maps:
                axes.update_datalim(other.dataLim.get_points())
        maps[0].set_ylabel("north (m)")
        maps[0].legend(loc="best")
        distance.set(title="Distance to goal (m)", ylim=(0, None))
        if len(tracks) > 1:
            distance.legend()
        depth.set(title="Depth (m)", xlabel="time (s)")
        depth.invert_yaxis()
        for axes in (distance, depth):
            _mark_times(axes, tracks[0])
    return figure


def thrust(
    names: Sequence[str],
    demanded: tuple[Array, Array],
    true: tuple[Array, Array] | None,
    track: Track,
) -> Figure:
    """Each argument is (times, a column of force for each thruster)."""
    columns = 1 if len(names) <= 5 else 2
    rows = -(-len(names) // columns)
    with drawing(11.0, 0.6 + 1.25 * rows) as figure:
        grid = figure.subplots(rows, columns, sharex=True, squeeze=False)
        for at, axes in enumerate(grid.flat):
            if at >= len(names):
                axes.remove()
                continue
            axes.plot(*thinned(demanded[0], demanded[1][:, at]), color=GREY, lw=1, label="demanded")
            if true:
                axes.plot(*thinned(true[0], true[1][:, at]), color=BLUE, lw=1.2, label="true")
            axes.set(title=names[at], ylabel="N")
            _mark_times(axes, track)
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
        figure.supxlabel("time (s)", fontsize="medium")
    return figure


def timing(time_s: Array, taken_ms: Array, deadline_ms: float) -> Figure:
    with drawing(11.0, 2.4) as figure:
        axes = figure.subplots()
        axes.plot(*thinned(time_s, taken_ms), color=BLUE, lw=0.8)
        axes.axhline(deadline_ms, color=RED, lw=0.8, label="deadline")
        axes.set(title="From a cycle's due time to its setpoint (ms)", xlabel="time (s)")
        axes.set_ylim(0, 1.3 * max(deadline_ms, float(taken_ms.max())))
        axes.legend(loc="upper right")
    return figure


def _from_above(axes: Axes, track: Track, colour: str) -> None:
    north_m, east_m, _ = track.states[:, POSITION].T
    every = max(1, len(north_m) // 4000)
    axes.plot(east_m[::every], north_m[::every], color=colour, lw=1.6)
    run_m = np.r_[0.0, np.nancumsum(np.hypot(np.diff(north_m), np.diff(east_m)))][: len(north_m)]
    if len(run_m):
        spaced = np.searchsorted(run_m, np.linspace(0, run_m[-1], _HULLS_DRAWN))
        yaw_rad = euler_from_quaternion(track.states[spaced, ATTITUDE])[:, 2]
        axes.quiver(
            east_m[spaced], north_m[spaced], np.sin(yaw_rad), np.cos(yaw_rad),
            color=colour, alpha=0.55, pivot="middle", scale=4.5, scale_units="inches", width=0.008,
        )  # fmt: skip
        for times_s, label, marker, shade in (
            (track.faults_s, "fault", "X", RED),
            (track.diagnoses_s, "diagnosis", "o", GREEN),
        ):
            if times_s:
                at = np.searchsorted(track.time_s, times_s).clip(max=len(north_m) - 1)
                axes.plot(
                    east_m[at], north_m[at], marker, label=label, color=shade,
                    ms=9 if marker == "X" else 14, mew=0 if marker == "X" else 1.8,
                    fillstyle="full" if marker == "X" else "none",
                )  # fmt: skip
    axes.plot([], [], marker=r"$\rightarrow$", ls="", color=colour, ms=12, label="heading")
    for name, (north, east, _) in track.places[:_MOST_MARKS]:
        axes.plot(east, north, "s" if name == "home" else "D", color="black", ms=5)
        axes.annotate(name, (east, north), xytext=(7, -3), textcoords="offset points")
    axes.set(title=track.title, xlabel="east (m)")
    axes.set_aspect("equal", adjustable="datalim")


def _mark_times(axes: Axes, track: Track) -> None:
    for time_s in track.faults_s[:_MOST_MARKS]:
        axes.axvline(time_s, color=RED, lw=0.8)
    for time_s in track.diagnoses_s[:_MOST_MARKS]:
        axes.axvline(time_s, color=GREEN, lw=0.8, ls="--")
