"""A campaign's files: a table of runs, a report, and a scenario for each run that failed."""

import csv
import math
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
import tomli_w
from matplotlib.figure import Figure

from limphome.files import writing
from limphome.records.page import (
    BLUE,
    GREEN,
    ORANGE,
    Block,
    Heading,
    Picture,
    Table,
    drawing,
    write_page,
)
from limphome.records.tables import as_text_cell
from limphome_hil.campaign.statistics import mcnemar_p_value
from limphome_hil.campaign.trial import (
    HOLDS_FOR_S,
    Outcome,
    failure_of,
    is_underactuated,
    tolerance_of,
)

if TYPE_CHECKING:
    from limphome_hil.campaign.runner import Campaign

_MOST_GROUPS, _MOST_LISTED = 14, 200


def write_up(result: "Campaign") -> None:
    first = result.scenarios[0]
    failures = [failure_of(scenario) for scenario in result.scenarios]
    examples = dict(zip(failures, result.scenarios, strict=True))
    is_under = {failure: is_underactuated(each) for failure, each in examples.items()}
    labels = [" and ".join(map(str, failure)) or "no fault" for failure in failures]
    _write_table(result, labels, [is_under[failure] for failure in failures])
    failed = [outcome for outcome in result.outcomes["limphome"] if not outcome.success]
    _write_failed(result, failed)

    by_actuation, by_fault = defaultdict(list), defaultdict(list)
    for run, failure in enumerate(failures):
        by_actuation["Left underactuated" if is_under[failure] else "Still fully actuated"].append(
            run
        )
        kind = "double loss" if len(failure) > 1 else failure[0].kind if failure else "no fault"
        by_fault[labels[run] if len(is_under) <= _MOST_GROUPS else kind].append(run)
    groups = {"All runs": list(range(len(failures))), **by_actuation}
    listed = [
        (
            f"failed/run-{each.run}.toml",
            labels[each.run],
            f"{each.hold_distance_m:.2f}",
            each.broken_limit,
            each.diagnoses,
        )
        for each in failed[:_MOST_LISTED]
    ]
    tolerances = {is_under[failure]: tolerance_of(each) for failure, each in examples.items()}
    tests = [
        f"if left {'underactuated' if under else 'fully actuated'}, comes within {near.arrives_m} "
        f"m of its goal and is within {near.holds_m} m for the last {HOLDS_FOR_S:g} s"
        for under, near in sorted(tolerances.items())
    ]
    blocks: list[Block] = [
        f"{len(failures)} simulated runs of up to {first.file.duration_s:g} s, in "
        f"{first.file.world.water} water with up to {first.file.world.model_error:.0%} model "
        f"error. A run succeeds if it breaks no limit and, {'; '.join(tests)}. Every method flies "
        "the same runs to the same goal. Re-allocation is told of the fault at once, and limphome "
        "is not. Intervals are Wilson's, at 95%. The p-value is McNemar's, against the better "
        "baseline.",
        Heading("Success"),
        Table(
            ["Runs", *result.outcomes, "p-value"],
            [_rates_row(result, name, runs) for name, runs in groups.items()],
        ),
        Picture(_rates_figure(result, groups | by_fault), "Success rates with their intervals"),
        Heading(f"Failed runs: {len(failed)}"),
    ]
    if failed:
        blocks.append("Each is a scenario that `limphome bench` flies again.")
        blocks.append(
            Table(("Scenario", "Fault", "Ended within (m)", "Limit", "Diagnoses"), listed)
        )
    write_page(result.out / "report.html", f"{first.vehicle.name}: campaign", blocks)


def _rates_row(result: "Campaign", name: str, runs: list[int]) -> list[object]:
    """The last cell compares limphome with the better baseline."""
    ours, *others = ([each[run].success for run in runs] for each in result.outcomes.values())
    p_value = f"{mcnemar_p_value(ours, max(others, key=sum)):.2g}" if others else ""
    return [name, *(result.rate(method, runs) for method in result.outcomes), p_value]


def _rates_figure(result: "Campaign", groups: dict[str, list[int]]) -> Figure:
    with drawing(11.0, 1.0 + 0.5 * len(groups)) as figure:
        axes = figure.subplots()
        for place, (method, colour) in enumerate(
            zip(result.outcomes, (BLUE, ORANGE, GREEN), strict=False)
        ):
            rates = [result.rate(method, runs) for runs in groups.values()]
            share, low, high = (
                100 * np.array([(each.share, each.low, each.high) for each in rates]).T
            )
            rows = np.arange(len(groups)) + 0.22 * (place - (len(result.outcomes) - 1) / 2)
            errors = np.abs([share - low, high - share])
            axes.errorbar(share, rows, xerr=errors, fmt="o", color=colour, label=method, capsize=2)
        axes.set(xlim=(-2, 102), xlabel="success (%)", ylim=(len(groups) - 0.5, -0.5))
        axes.set_yticks(range(len(groups)), list(groups))
        figure.legend(loc="outside upper right", ncols=3)
    return figure


def _write_table(result: "Campaign", labels: list[str], is_under: list[bool]) -> None:
    with writing(result.out / "runs.csv") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(
            [*Outcome._fields, "fault", "fault_s", "underactuated", "current_mps", "goal_m"]
        )
        for run, scenario in enumerate(result.scenarios):
            keys = scenario.file
            setting = (
                labels[run],
                keys.fault[0].at_s if keys.fault else "",
                is_under[run],
                round(math.hypot(*keys.world.current_mps), 3),
                round(math.dist(keys.start.position_m, keys.waypoint[0].position_m), 2),
            )
            for outcomes in result.outcomes.values():
                table.writerow([_cell(value) for value in (*outcomes[run], *setting)])


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    return as_text_cell(value) if isinstance(value, str) else value


def _write_failed(result: "Campaign", failed: list[Outcome]) -> None:
    folder = result.out / "failed"
    if failed:
        with writing(folder / "vehicle.toml") as file:
            vehicle = result.scenarios[0].vehicle.file
            file.write(tomli_w.dumps(vehicle.model_dump(exclude_unset=True, exclude_none=True)))
    for outcome in failed:
        keys = result.scenarios[outcome.run].file.model_dump(exclude_unset=True, exclude_none=True)
        with writing(folder / f"run-{outcome.run}.toml") as file:
            file.write(tomli_w.dumps(keys | {"vehicle": "vehicle.toml"}))
