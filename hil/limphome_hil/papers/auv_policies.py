"""Sections 5.1 to 5.3 of the recovery paper: three policies, two optimizers, 50 runs each."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from numpy.typing import ArrayLike

from limphome.planning.forms import PolicyName
from limphome.planning.path_cost import PAPER_RADIUS_M
from limphome.records import page
from limphome.training.report import log_scale
from limphome_hil.papers import auv_searches as searches
from limphome_hil.papers.auv_searches import ANNEALING, DEFAULT, PRICE, Moment, Runs, Trip
from limphome_hil.papers.findings import Findings, Progress

COLOURS = {PRICE: page.BLUE, ANNEALING: page.ORANGE, DEFAULT: page.GREEN}
_TITLES: dict[PolicyName, str] = {
    "constant": "5.1 Constant policy",
    "fourier-time": "5.2 Time-dependent policy",
    "fourier-state": "5.3 State-dependent policy",
}
_STATISTICS = "mean", "median", "standard deviation", "interquartile range"
# Its tables 1 to 3: iterations, then cost, each as mean, median, deviation and range.
_PRINTED = {
    ("constant", PRICE): (139, 132, 41, 45, 772.25, 766.97, 24.23, 1.78),
    ("constant", ANNEALING): (399, 373, 135, 139, 798.32, 776.04, 55.19, 25.63),
    ("fourier-time", PRICE): (1609, 984, 1822, 841, 412.2, 384.31, 56.1, 115.48),
    ("fourier-time", ANNEALING): (496, 421, 248, 351, 435.24, 406.18, 86.75, 70.65),
    ("fourier-state", PRICE): (5287, 4214, 2658, 1947, 217.6, 219.5, 8.5, 14.7),
    ("fourier-state", ANNEALING): (511, 456, 240, 222, 265.89, 254.01, 39.05, 16.67),
}
_TIE = 1e-3  # medians nearer than this share are the same minimum

_Results = dict[PolicyName, dict[str, Runs]]


def compare_policies(
    findings: Findings, count: int, random: np.random.Generator, progress: Progress
) -> None:
    spline = Trip("spline")
    searches.improvements(DEFAULT, spline, random)  # compiles, so it is not timed
    histories = [searches.improvements(DEFAULT, spline, random) for _ in range(count)]
    ours = searches.default_runs(histories, spline)
    results: _Results = {}
    for place, (policy, title) in enumerate(_TITLES.items()):
        progress(title, 0.05 + 0.12 * place)
        trip = Trip(policy)
        runs = {name: searches.paper_runs(name, trip, count, random) for name in (PRICE, ANNEALING)}
        results[policy] = runs
        budget = float(np.median(runs[PRICE].evaluations))
        even = searches.annealed_for(budget, trip, count, random)
        findings.blocks += [
            page.Heading(f"{title}: {trip.size} parameters, {count} runs"),
            _table(policy, runs | {DEFAULT: ours}),
            f"Given exactly Price's {budget:.0f} evaluations, annealing's median is {even:.1f}. "
            f"The default is Gauss-Newton from {searches.DEFAULT_STARTS} random starts on a "
            f"spline of {spline.size} parameters, with the same cost.",
            page.Picture(_figure(runs | {DEFAULT: ours}), "Trajectories, velocities and costs"),
        ]
    findings.figures["median_cost"] = {DEFAULT: ours.median_cost} | {
        f"{policy} {name}": each.median_cost
        for policy, runs in results.items()
        for name, each in runs.items()
    }
    _claim_orderings(findings, results)
    _race(findings, results, histories)


def statistics(values: ArrayLike) -> tuple[float, ...]:
    sample = np.asarray(values, dtype=np.float64)
    low, median, high = np.percentile(sample, (25, 50, 75))
    return float(sample.mean()), float(median), float(sample.std(ddof=1)), float(high - low)


def _table(policy: PolicyName, runs: dict[str, Runs]) -> page.Table:
    rows = []
    for name, each in runs.items():
        sources = {"ours": (*statistics(each.evaluations), *statistics(each.costs))}
        if name != DEFAULT:
            sources["paper"] = _PRINTED[policy, name]
        for source, figures in sources.items():
            counts, costs = " / ".join(f"{n:.0f}" for n in figures[:4]), figures[4:]
            rows.append((f"{name}, {source}", *(f"{cost:.2f}" for cost in costs), counts))
    return page.Table(("Cost", *_STATISTICS, "Evaluations: the same four"), rows)


def _figure(runs: dict[str, Runs]) -> Figure:
    with page.drawing(11.0, 3.6) as figure:
        above, velocity, boxes = figure.subplots(1, 3)
        north_m, east_m, _ = searches.TARGET_M
        above.add_patch(Circle((east_m, north_m), PAPER_RADIUS_M, color=page.RED, fill=False))
        for name, each in runs.items():
            flight, colour = each.typical, COLOURS[name]
            above.plot(flight.states[:, 1], flight.states[:, 0], color=colour, label=name)
            velocity.plot(flight.time_s, flight.velocity_ned_mps[:, 0], color=colour)
            velocity.plot(flight.time_s, flight.velocity_ned_mps[:, 1], color=colour, ls="--")
        above.set(title="The median run, from above", xlabel="east (m)", ylabel="north (m)")
        above.set_aspect("equal", adjustable="datalim")
        above.legend()
        velocity.set(title="Its velocity north, and east (dashed)", xlabel="time (s)", ylabel="m/s")
        boxes.boxplot([each.costs for each in runs.values()], tick_labels=list(runs))
        boxes.set(title="Cost of all runs")
        log_scale(boxes.yaxis)
    return figure


def _claim_orderings(findings: Findings, results: _Results) -> None:
    for policy, runs in results.items():
        price, annealing = runs[PRICE], runs[ANNEALING]
        is_tie = abs(price.median_cost / annealing.median_cost - 1) < _TIE
        findings.claim(
            f"The paper: with the {policy} policy, Price reaches a lower cost than annealing.",
            price.median_cost < annealing.median_cost and not is_tie,
            f"medians {price.median_cost:.1f} and {annealing.median_cost:.1f}"
            f"{', a tie' * is_tie}; "
            f"means {price.costs.mean():.1f} and {annealing.costs.mean():.1f}",
        )
    for name in (PRICE, ANNEALING):
        medians = [runs[name].median_cost for runs in results.values()]
        findings.claim(
            f"The paper: richer policies reach a lower cost ({name}).",
            bool((np.diff(medians) < -_TIE * medians[0]).all()),
            "medians " + ", ".join(f"{median:.1f}" for median in medians),
        )


def _race(findings: Findings, results: _Results, histories: list[list[Moment]]) -> None:
    """How soon the default gets to the better of the two median costs."""
    rows, races = [], {}
    for policy, runs in results.items():
        name = min(runs, key=lambda name: runs[name].median_cost)
        theirs = runs[name]
        times_s = np.array([searches.time_to_cost_s(run, theirs.median_cost) for run in histories])
        ours_s = min(float(np.median(times_s)), 1e9)
        races[policy] = {
            "cost": theirs.median_cost,
            "default_s": ours_s,
            "alone_s": theirs.alone_s,
            "shared_s": theirs.shared_s,
        }
        rows.append((
            f"{policy}, {name}", f"{theirs.median_cost:.1f}",
            f"{1e3 * ours_s:.2f} ms", f"{np.isfinite(times_s).sum()} of {len(times_s)}",
            f"{1e3 * theirs.alone_s:.0f} ms ({theirs.alone_s / ours_s:.0f}×)",
            f"{1e3 * theirs.shared_s:.1f} ms ({theirs.shared_s / ours_s:.0f}×)",
        ))  # fmt: skip
    header = "To beat", "Cost", "Default, median", "Runs that do", "Theirs, alone", "Theirs, shared"
    findings.figures["race"] = races
    findings.blocks += [
        page.Heading("Time to the better of their median costs"),
        page.Table(header, rows),
        "Processor time, all on the same kernel. Alone is one run by itself, which fills one of "
        "the kernel's 16 lanes. Shared is the time of all runs side by side, over their number.",
    ]
    best = min(races.values(), key=lambda race: race["cost"])
    findings.claim(
        "Ours: the default reaches their best median cost in a tenth of the time.",
        10 * best["default_s"] <= min(best["shared_s"], best["alone_s"]),
        f"{best['cost']:.1f} in {1e3 * best['default_s']:.1f} ms, against "
        f"{1e3 * best['alone_s']:.0f} ms alone and {1e3 * best['shared_s']:.0f} ms shared",
    )
