"""Runs one paper's experiments and writes them up."""

from pathlib import Path

from limphome.errors import find_name
from limphome.files import writing
from limphome.records.page import Heading, write_page
from limphome_hil.papers.auv import reproduce_auv
from limphome_hil.papers.findings import Findings, Progress
from limphome_hil.papers.psa import reproduce_psa

_PAPERS = {
    "auv": ("Thruster-failure recovery for the Girona500, reproduced", reproduce_auv),
    "psa": ("Neuroevolution for the Personal Satellite Assistant, reproduced", reproduce_psa),
}


def paper_name(paper: str) -> str:
    return list(_PAPERS)[find_name(paper, _PAPERS, "paper")]


def reproduce(
    paper: str,
    out: str | Path,
    *,
    seed: int = 1,
    quick: bool = False,
    progress: Progress = lambda experiment, done: None,
) -> Findings:
    """Writes report.html in the folder `out`. `quick` runs too few repeats to judge by."""
    title, run = _PAPERS[paper_name(paper)]
    path = Path(out) / "report.html"
    if not path.exists():
        with writing(path) as file:  # a folder that cannot be written fails now, not in minutes
            file.write("This run has not finished.\n")
    findings = run(seed, quick, progress)
    note = "Everything here is simulation. The paper's numbers stand beside ours where it has any."
    if quick:
        note += " This was a quick run, with too few repeats to judge by."
    write_page(path, title, [note, Heading("Findings"), *findings.claims, *findings.blocks])
    return findings
