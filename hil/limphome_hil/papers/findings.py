"""What a reproduction hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field

from limphome.records import page

# Told the name of each experiment as it starts, and the share of the whole that is done.
Progress = Callable[[str, float], None]


@dataclass
class Findings:
    claims: list[page.Verdict] = field(default_factory=list)
    blocks: list[page.Block] = field(default_factory=list)
    figures: dict[str, object] = field(default_factory=dict)  # plain numbers, for programs

    def claim(self, statement: str, holds: bool, evidence: str) -> None:
        verdict = "Holds" if holds else "Does not hold"
        self.claims.append(page.Verdict(f"{statement} {verdict}: {evidence}.", bool(holds)))
