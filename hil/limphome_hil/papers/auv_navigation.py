"""Sections 5.4 and 5.5 of the recovery paper: the grid of targets, and waypoints."""

import itertools

import numpy as np

from limphome.arrays import Array
from limphome.lanes import LANES
from limphome.model.simulator import fly
from limphome.model.state import ATTITUDE, euler_from_quaternion
from limphome.planning.one_plan import REACHED_UNDER_MPS, plan
from limphome.planning.path_cost import PAPER_RADIUS_M, VELOCITY_WEIGHT
from limphome.planning.search import Search
from limphome.records import page
from limphome_hil.papers import auv_searches as searches
from limphome_hil.papers.auv_policies import COLOURS
from limphome_hil.papers.auv_searches import ANNEALING, DEFAULT, FAILED, PRICE, Flight, Trip
from limphome_hil.papers.findings import Findings, Progress

# The best policy just touches the circle; aiming inside it keeps rounding from deciding.
_AIM_WITHIN_M = 0.95 * PAPER_RADIUS_M
_ROUNDS = 1500  # evaluations in each chain, so that the whole grid takes two minutes
_GRID_VELOCITY_WEIGHT = 3000.0  # long trips cost more, and would drown the usual weight
_TRIES = 4
_PASSING_MPS = 0.7
_LEG_M, _FAR_M = 5.0, 50.0


def _searched(
    method: str,
    goal_m: Array,
    random: np.random.Generator,
    after: Flight | None = None,
    velocity_mps: Array | None = None,
    velocity_weight: float = VELOCITY_WEIGHT,
) -> Flight:
    """The best of LANES chains on the time-Fourier policy, tried again if it does not arrive."""
    trip = Trip(
        "spline" if method == DEFAULT else "fourier-time",
        goal_m,
        after=after,
        goal_velocity_mps=velocity_mps,
        radius_m=_AIM_WITHIN_M,
        velocity_weight=velocity_weight,
    )
    for _ in range(_TRIES):
        if method == DEFAULT:
            best = searches.improvements(DEFAULT, trip, random)[-1].parameters
        else:
            optimizer = searches.paper_optimizer(method, trip, LANES, random)
            search = Search(optimizer, trip.problem.score)
            search.run(LANES * _ROUNDS)
            best = search.best
        flight = trip.fly(best)
        if flight.distance_m < PAPER_RADIUS_M:
            break
    return flight


def _planned(goal_m: Array) -> Flight:
    vehicle = searches.planar_girona500()
    found = plan(vehicle, goal_m, FAILED)
    states = fly(vehicle.without(FAILED), found.time_s, found.force_n)
    return Flight(found.time_s, states, found.final_distance_m, found.force_n[-2])


def grid_of_targets(
    findings: Findings, spacing_m: int, random: np.random.Generator, progress: Progress
) -> None:
    places = range(-10, 11, spacing_m)
    goals_m = np.array([(*place, 0) for place in itertools.product(places, places)], np.float64)
    flights: dict[str, list[Flight]] = {PRICE: [], DEFAULT: []}
    for done, goal_m in enumerate(goals_m):
        progress("5.4 Point-to-point navigation", 0.45 + 0.4 * done / len(goals_m))
        flights[PRICE].append(
            _searched(PRICE, goal_m, random, velocity_weight=_GRID_VELOCITY_WEIGHT)
        )
        flights[DEFAULT].append(_planned(goal_m))
    counts = {}
    with page.drawing(11.0, 5.4) as figure:
        for axes, (name, flown) in zip(figure.subplots(1, 2), flights.items(), strict=True):
            arrived = np.array([flight.distance_m < PAPER_RADIUS_M for flight in flown])
            stopped = arrived & [flight.speed_mps < REACHED_UNDER_MPS for flight in flown]
            counts[name] = {
                "arrived": int(arrived.sum()),
                "stopped": int(stopped.sum()),
                "median_speed_mps": float(np.median([flight.speed_mps for flight in flown])),
            }
            for flight in flown[:: max(1, len(flown) // 40)]:
                axes.plot(flight.states[::3, 1], flight.states[::3, 0], color=page.GREY, lw=0.6)
            for which, label, colour in (
                (stopped, "arrived and stopped", page.GREEN),
                (arrived & ~stopped, "arrived, still moving", page.ORANGE),
                (~arrived, "did not arrive", page.RED),
            ):
                axes.plot(*goals_m[which, 1::-1].T, "o", ms=4, color=colour, label=label)
            axes.set(title=name, xlabel="east (m)", ylabel="north (m)", aspect="equal")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    findings.figures["grid"] = {"targets": len(goals_m), **counts}
    findings.blocks += [
        page.Heading(f"5.4 Point-to-point navigation: {len(goals_m)} targets"),
        page.Picture(figure, "Each target's outcome, and some of the trajectories"),
        f"Price has the time-Fourier policy and the paper's cost, with a weight of "
        f"{_GRID_VELOCITY_WEIGHT:g} on velocity. It gets {LANES} chains of {_ROUNDS} evaluations, "
        f"up to {_TRIES} times; more would stop at more targets. The default is `plan`. The paper "
        f"does not define a stop: ours is under {REACHED_UNDER_MPS} m/s in the accurate simulator.",
    ]
    for name, owner in ((PRICE, "The paper"), (DEFAULT, "Ours")):
        findings.claim(
            f"{owner}: every target of the ±10 m grid is reached, and it stops there ({name}).",
            counts[name]["stopped"] == len(goals_m),
            f"of {len(goals_m)}, it arrives at {counts[name]['arrived']} and stops at "
            f"{counts[name]['stopped']}; the median speed at the end is "
            f"{counts[name]['median_speed_mps']:.3f} m/s",
        )


def routes() -> dict[str, Array]:
    """Waypoints about every 5 m to a place 50 m north: straight, and along a quarter circle."""
    north_m = np.arange(0.0, _FAR_M + 1, _LEG_M)
    radius_m = _FAR_M / np.sqrt(2)
    angles = np.linspace(-np.pi / 4, np.pi / 4, round(radius_m * np.pi / 2 / _LEG_M) + 1)
    arc = _FAR_M / 2 + radius_m * np.sin(angles), radius_m * np.cos(angles) - _FAR_M / 2
    return {
        "line": np.column_stack([north_m, 0 * north_m, 0 * north_m]),
        "arc": np.column_stack([*arc, 0 * angles]),
    }


def _follow(method: str, route_m: Array, random: np.random.Generator) -> list[Flight]:
    onward = np.diff(route_m[1:], axis=0)
    velocities_mps = [*(_PASSING_MPS * onward / np.linalg.norm(onward, axis=1)[:, None]), None]
    legs: list[Flight] = []
    for goal_m, velocity_mps in zip(route_m[1:], velocities_mps, strict=True):
        legs.append(_searched(method, goal_m, random, legs[-1] if legs else None, velocity_mps))
    return legs


def waypoints(findings: Findings, random: np.random.Generator) -> None:
    rows = []
    missed = dict.fromkeys((PRICE, ANNEALING, DEFAULT), 0)
    with page.drawing(11.0, 6.0) as figure:
        for column, (shape, route_m) in zip(figure.subplots(3, 2).T, routes().items(), strict=True):
            for axes, method in zip(column, missed, strict=True):
                legs = _follow(method, route_m, random)
                states = np.vstack([leg.states for leg in legs])
                reached = sum(leg.distance_m < PAPER_RADIUS_M for leg in legs)
                missed[method] += len(legs) - reached
                taken_s = sum(leg.time_s[-1] for leg in legs)
                passing_mps = np.mean([leg.speed_mps for leg in legs[:-1]])
                rows.append((
                    shape, method, f"{reached} of {len(legs)}",
                    f"{taken_s:.0f} s", f"{passing_mps:.2f} m/s",
                ))  # fmt: skip
                marks = states[::40]
                yaw_rad = euler_from_quaternion(marks[:, ATTITUDE])[:, 2]
                axes.plot(route_m[:, 0], route_m[:, 1], "o:", color=page.GREY, ms=4)
                axes.plot(states[:, 0], states[:, 1], color=COLOURS[method])
                axes.quiver(
                    marks[:, 0], marks[:, 1], np.cos(yaw_rad), np.sin(yaw_rad),
                    angles="xy", width=0.003, scale=28,
                )  # fmt: skip
                axes.set(title=f"{method}, {shape}", ylabel="east (m)")
                axes.set_aspect("equal", adjustable="datalim")
                axes.invert_yaxis()
        figure.supxlabel("north (m)", fontsize="medium")
    findings.figures["waypoints_missed"] = missed
    findings.blocks += [
        page.Heading("5.5 Navigating through waypoints"),
        page.Picture(figure, "The line and the arc; arrows show the heading"),
        page.Table(("Route", "Method", "Waypoints reached", "Time", "Speed through them"), rows),
        f"Each leg starts where the last ended, and aims for {_PASSING_MPS} m/s toward the next "
        "waypoint. Arrows show the heading. The paper gives no radius for its arc.",
    ]
    findings.claim(
        "The paper: the 50 m line and arc can be followed, waypoint by waypoint.",
        missed[PRICE] == 0,
        "waypoints missed: " + ", ".join(f"{name} {count}" for name, count in missed.items()),
    )
