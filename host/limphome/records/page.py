"""One HTML file that opens offline. All text is escaped, and pictures are embedded."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from limphome.arrays import Array
from limphome.files import writing

# Okabe and Ito's palette, which readers with any colour vision can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#7b8494",
)  # fmt: skip
_STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a user's name is only a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, RED, PURPLE, GREY]})",
    "grid.color": "#e8ebf0",
    "legend.frameon": False,
    "font.size": 9.5,
    "svg.hashsalt": "limphome",
}


class Heading(NamedTuple):
    text: str


class Verdict(NamedTuple):
    text: str
    good: bool | None  # None if it is not known


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Picture(NamedTuple):
    figure: Figure
    description: str

    def data_uri(self) -> str:
        drawing = io.BytesIO()
        with matplotlib.rc_context(_STYLE):
            self.figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()


Block = Heading | Verdict | Table | Picture | str


@contextmanager
def drawing(width_in: float = 11.0, height_in: float = 4.0) -> Iterator[Figure]:
    """A figure; what is drawn inside the block takes the reports' style."""
    with matplotlib.rc_context(_STYLE):
        yield Figure((width_in, height_in), layout="constrained")


def thinned(time_s: Array, values: Array, most_points: int = 3000) -> tuple[Array, Array]:
    """Fewer points to draw, keeping each stretch's extremes so that no spike is lost."""
    stretch = -(-2 * len(values) // most_points)
    if stretch <= 2:
        return time_s, values
    padded = np.pad(values, (0, -len(values) % stretch), mode="edge").reshape(-1, stretch)
    extremes = np.c_[padded.argmin(axis=1), padded.argmax(axis=1)]
    kept = np.unique(extremes + stretch * np.arange(len(padded))[:, None]).clip(max=len(values) - 1)
    return time_s[kept], values[kept]


def write_page(path: Path, title: str, blocks: Sequence[Block]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("limphome.records"), autoescape=True, trim_blocks=True
    )
    named = [(type(block).__name__, block) for block in blocks]
    page = templates.get_template("page.html.jinja").render(title=title, blocks=named)
    with writing(path) as file:
        file.write(page)
