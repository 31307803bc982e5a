"""Ahmadzadeh, Leonetti and Kormushev's experiments, sections 5.1 to 5.6."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.patches import Circle

from limphome.arrays import Array
from limphome.model.state import ATTITUDE, POSITION, euler_from_quaternion, wrapped_rad
from limphome.planning.path_cost import PAPER_RADIUS_M, VELOCITY_WEIGHT
from limphome.planning.pilot import Target
from limphome.records import page
from limphome.training.report import log_scale
from limphome_hil.baselines import PidAutopilot
from limphome_hil.bench import bench
from limphome_hil.flight import Flown, fly_scenario
from limphome_hil.papers import auv_searches as searches
from limphome_hil.papers.auv_navigation import grid_of_targets, waypoints
from limphome_hil.papers.auv_policies import COLOURS, compare_policies
from limphome_hil.papers.auv_searches import ANNEALING, DEFAULT, PRICE, Trip
from limphome_hil.papers.findings import Findings, Progress
from limphome_hil.rig import open_rig
from limphome_hil.scenario import Scenario, load_scenario

_GOOD_ENOUGH_M = 0.5  # which the paper reaches after 12 s
_FACING_WITHIN_RAD = 0.3
_SETUP = (
    "The paper is by Ahmadzadeh, Leonetti and Kormushev. It prints no vehicle parameters, so its "
    "costs cannot be matched digit for digit; its orderings and its arrivals can. We use the "
    "bundled Girona500 in the plane, on the starboard surge thruster and the sway thruster. It is "
    f"quicker than the paper's. We chose the weight on final velocity ({VELOCITY_WEIGHT:g}), the "
    "parameters' box, annealing's neighbour and both optimizers' limits. Policies give force, not "
    "voltage. We count evaluations, where the paper counts iterations."
)
_ORDINARY, _WITH_SWAY = "PID on heading and surge", "PID on every axis"


class HeadingAndSurge(PidAutopilot):
    """The usual way to a waypoint: face it, and drive ahead."""

    def _wrench(self, state: Array, target: Target, elapsed_s: float) -> Array:
        north_m, east_m, _ = target.position_ned_m - state[POSITION]
        if math.hypot(north_m, east_m) > PAPER_RADIUS_M / 2:
            bearing_rad = math.atan2(east_m, north_m)
            error_rad = wrapped_rad(bearing_rad - euler_from_quaternion(state[ATTITUDE])[2])
            if abs(error_rad) > _FACING_WITHIN_RAD:  # turn on the spot first
                here_m = np.r_[state[:2], target.position_ned_m[2]]
                target = replace(target, position_ned_m=here_m)
            target = replace(target, heading_rad=bearing_rad)
        wrench = super()._wrench(state, target, elapsed_s)
        wrench[1] = 0.0
        return wrench


def reproduce_auv(seed: int, quick: bool, progress: Progress) -> Findings:
    random = np.random.default_rng(seed)
    findings = Findings(blocks=[page.Heading("Where we depart from the paper"), _SETUP])
    progress("Compiling, if this is the first time", 0.0)
    compare_policies(findings, 4 if quick else 50, random, progress)
    grid_of_targets(findings, 10 if quick else 1, random, progress)
    progress("5.5 Navigating through waypoints", 0.85)
    waypoints(findings, random)
    progress("5.6 Computational cost", 0.9)
    _quality_against_time(findings, 2 if quick else 20, random)
    progress("5.6 The ordinary controller, and the bench", 0.95)
    _on_the_bench(findings, seed)
    return findings


def _quality_against_time(findings: Findings, count: int, random: np.random.Generator) -> None:
    time_s = np.geomspace(1e-4, 3.0, 90)
    good_s = {}
    with page.drawing(11.0, 3.4) as figure:
        distance, cost = figure.subplots(1, 2, sharex=True)
        for method, colour in COLOURS.items():
            trip = Trip("spline" if method == DEFAULT else "fourier-time", np.array([5.0, 0, 0]))
            distances_m, costs = [], []
            for _ in range(count):
                history = searches.improvements(method, trip, random)
                known = np.searchsorted([moment.time_s for moment in history], time_s, "right")
                ends_m = {n: trip.fly(history[n - 1].parameters).distance_m for n in set(known)}
                distances_m.append([ends_m[n] if n else 5.0 for n in known])
                costs.append([history[n - 1].cost if n else np.inf for n in known])
            mean_m = np.mean(distances_m, axis=0)
            late = np.flatnonzero(mean_m > _GOOD_ENOUGH_M).max(initial=-1) + 1
            good_s[method] = float(time_s[late]) if late < len(time_s) else None
            distance.plot(time_s, mean_m, color=colour, label=method)
            cost.plot(time_s, np.median(costs, axis=0), color=colour)
        distance.axhline(_GOOD_ENOUGH_M, color=page.GREY, ls=":")
        distance.plot(12.0, _GOOD_ENOUGH_M, "*", color="black", ms=10, label="The paper")
        distance.set(title="Mean distance left (m)", xlabel="processor time (s)")
        distance.legend()
        cost.set(title="Median cost", xlabel="processor time (s)")
        log_scale(distance.xaxis)
        log_scale(cost.yaxis)
    times = ", ".join(
        f"{name} {'never' if spent_s is None else f'{1e3 * spent_s:.1f} ms'}"
        for name, spent_s in good_s.items()
    )
    findings.figures["time_to_half_a_metre_s"] = good_s
    findings.blocks += [
        page.Heading(f"5.6 Computational cost: a waypoint 5 m away, {count} runs"),
        page.Picture(figure, "The best policy's quality against time"),
        "Each run is by itself. The paper's 12 s were on a Core 2 Duo.",
    ]
    findings.claim(
        "The paper: a policy that ends within 0.5 m is found fast enough to search on board.",
        (good_s[PRICE] or np.inf) <= 12.0,
        f"on average, {times}; the paper took 12 s",
    )


def paper_scenario() -> Scenario:
    """In the paper's still water, and to within its radius."""
    scenario = load_scenario("girona500-price")
    goal = {"position_m": scenario.file.waypoint[0].position_m, "radius_m": PAPER_RADIUS_M}
    return scenario.changed(world={}, waypoint=[goal])


def _on_the_bench(findings: Findings, seed: int) -> None:
    scenario = paper_scenario().changed(seed=seed)
    flights: dict[str, Flown] = {}
    for name, autopilot in (
        (_ORDINARY, HeadingAndSurge(scenario, reallocates=False)),
        (_WITH_SWAY, PidAutopilot(scenario, reallocates=False)),
    ):
        with open_rig(scenario.vehicle.wiring, in_process=True, seed=seed) as rig:
            flights[name] = fly_scenario(scenario, autopilot, rig)
    for name, planner in (
        (PRICE, {"optimizer": "price", "policy": "fourier-state"}),
        (ANNEALING, {"optimizer": "annealing", "policy": "fourier-state"}),
        (DEFAULT, {}),
    ):
        result = bench(scenario.changed(planner=planner))
        flights[name] = result.flown
    colours = COLOURS | dict(zip(flights, (page.RED, page.PURPLE), strict=False))
    there_s: dict[str, float | None] = {}
    with page.drawing(11.0, 4.0) as figure:
        above, distance = figure.subplots(1, 2)
        north_m, east_m, _ = searches.TARGET_M
        above.add_patch(Circle((east_m, north_m), PAPER_RADIUS_M, color="black", fill=False))
        for name, flown in flights.items():
            time_s, states = flown.truth.time_s, flown.truth.states
            last_out = np.flatnonzero(flown.distance_m >= PAPER_RADIUS_M)[-1]
            there_s[name] = float(time_s[last_out + 1]) if last_out + 1 < len(time_s) else None
            above.plot(states[:, 1], states[:, 0], color=colours[name], label=name)
            distance.plot(time_s, flown.distance_m, color=colours[name], label=name)
        above.set(title="From above", xlabel="east (m)", ylabel="north (m)")
        above.set_aspect("equal", adjustable="datalim")
        distance.set(title="Distance to the target (m)", xlabel="time (s)")
        distance.legend()
    said = {
        name: f"comes within {flights[name].distance_m.min():.2f} m, but ends "
        f"{flights[name].distance_m[-1]:.2f} m away"
        if from_s is None
        else f"is within 0.2 m from {from_s:.1f} s on"
        for name, from_s in there_s.items()
    }
    findings.figures["bench_arrival_s"] = there_s
    findings.blocks += [
        page.Heading("5.6 The ordinary controller, and the method through daemon and firmware"),
        page.Picture(figure, "Five controllers with the port surge thruster dead"),
        page.Table(("Controller", "Outcome"), list(said.items())),
        f"The scenario girona500-price, in six degrees of freedom and ideal water; the board was "
        f"{result.board}. "
        "The daemon is not told of the fault. Price and annealing search state-Fourier policies; "
        "once within 0.2 m, where the paper's episode ends, the default planner holds station.",
    ]
    findings.claim(
        "The paper: the ordinary controller cannot bring the vehicle to rest at the target.",
        there_s[_ORDINARY] is None,
        f"one that steers by heading and surge {said[_ORDINARY]}. The paper does not describe its "
        f"own; one that also uses the sway thruster {said[_WITH_SWAY]}",
    )
    findings.claim(
        "Ours: on the bench, Price with the state-Fourier policy brings it to the target.",
        there_s[PRICE] is not None,
        f"it {said[PRICE]}; the default {said[DEFAULT]}",
    )
