"""The report of `check`: the thrusters drawn as the file has them, and the verdicts."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from limphome.model.vehicle import Vehicle
from limphome.records.page import (
    BLUE,
    GREY,
    Block,
    Heading,
    Picture,
    Table,
    Verdict,
    drawing,
    write_page,
)

if TYPE_CHECKING:
    from limphome.survival.verdicts import Check

# Title, then the body axes that run right and up the page, each with its sign and label.
_VIEWS = (
    ("From above", (1, 1, "starboard"), (0, 1, "forward")),
    ("From starboard", (0, 1, "forward"), (2, -1, "down")),
    ("From astern", (1, 1, "starboard"), (2, -1, "down")),
)


def write_check_report(path: Path, result: "Check") -> None:
    vehicle, dynamics = result.vehicle, result.vehicle.dynamics
    ranges = zip(vehicle.thruster_names, dynamics.force_high_n, dynamics.force_low_n, strict=True)
    thrusters = [
        (n, name, f"{high:.3g}", f"{abs(low):.3g}") for n, (name, high, low) in enumerate(ranges, 1)
    ]
    blocks: list[Block] = [
        Verdict(result.headline, not result.fatal_losses and result.healthy.survivable),
        Heading("Thrusters"),
        "Each arrow is the push on the vehicle for a positive command; water or gas goes the other "
        "way. A ring with a dot pushes toward you, and one with a cross away.",
        Picture(_layout(vehicle), "The thrusters' places and directions"),
        Table(("", "Thruster", "Forward (N)", "Reverse (N)"), thrusters),
        Heading("Failures"),
        Table(result.HEADER, result.rows()),
    ]
    write_page(path, f"{vehicle.name}: what it survives", blocks)


def _layout(vehicle: Vehicle) -> Figure:
    places_m = np.array([keys.position_m for keys in vehicle.file.thruster])
    ways = vehicle.dynamics.wrench_per_n[:3].T
    size_m = max(np.abs(places_m).max(), 0.05)
    views = _VIEWS[:1] if vehicle.dynamics.planar else _VIEWS
    with drawing(3.7 * len(views), 3.9) as figure:
        for axes, (title, right, up) in zip(
            figure.subplots(1, len(views), squeeze=False)[0], views, strict=True
        ):
            seen = [right[0], up[0]]
            toward = np.cross(right[1] * np.eye(3)[right[0]], up[1] * np.eye(3)[up[0]])
            labels: dict[tuple[float, ...], list[str]] = {}
            for number, (place_m, way) in enumerate(zip(places_m[:, seen], ways, strict=True), 1):
                tip_m = place_m + 0.45 * size_m * way[seen]
                if np.linalg.norm(way[seen]) > 0.2:
                    axes.annotate(
                        "", tip_m, place_m, arrowprops={"color": BLUE, "arrowstyle": "-|>"}
                    )
                else:
                    axes.plot(*place_m, "o", color=BLUE, ms=11, fillstyle="none")
                    axes.plot(*place_m, "." if way @ toward > 0 else "x", color=BLUE)
                labels.setdefault(tuple((place_m / size_m).round(2)), []).append(str(number))
            for spot, numbers in labels.items():
                axes.annotate(
                    ",".join(numbers),
                    size_m * np.array(spot),
                    (0, 8),
                    ha="center",
                    textcoords="offset points",
                )
            axes.plot(0, 0, "+", color=GREY, ms=14)
            reach_m = 1.7 * size_m * np.array([-1, 1])
            axes.set(title=title, xlim=right[1] * reach_m, ylim=up[1] * reach_m, aspect="equal")
            axes.set(xlabel=f"{right[2]} (m)", ylabel=f"{up[2]} (m)")
    return figure
