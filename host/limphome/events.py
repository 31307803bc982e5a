"""What the vehicle has to say."""

from typing import NamedTuple


class Event(NamedTuple):
    time_s: float
    topic: str  # diagnosis, recovery, probe, navigation, mission, planner, board or safety
    text: str  # a sentence for the operator
    # For a diagnosis:
    thruster: str | None = None  # None when the fault is the power supply's
    kind: str | None = None
    confidence: float | None = None

    def as_diagnosis(self) -> dict[str, object]:
        return {
            "time_s": round(self.time_s, 3),
            "thruster": self.thruster,
            "kind": self.kind,
            "confidence": self.confidence,
            "evidence": self.text,
        }
