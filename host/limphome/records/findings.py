"""What a run's report says in words: what was not judged, each thruster, and the timeline."""

from collections import Counter
from collections.abc import Sequence

from limphome.events import Event
from limphome.records.page import Block, Table, Verdict
from limphome.records.run import Run

_MOST_EVENTS, _MOST_PROBES = 500, 12
_MEANINGS = {
    "sound": "It was seen to work.",
    "untested": "Nothing showed whether it works.",
    "suspect": "It was in doubt when the log ended.",
}


def what_was_not_judged(run: Run) -> list[Block]:
    """Silence about a thruster must not pass for good news."""
    names = [each["name"] for each in run.thrusters if each["state"] in ("untested", "suspect")]
    faults = [each for each in run.thrusters if each["state"] not in _MEANINGS]
    blocks: list[Block] = []
    if names:
        which = "any thruster" if len(names) == len(run.thrusters) else ", ".join(names)
        blocks.append(Verdict(f"Could not judge {which}. {_why_not(run)}".strip(), None))
    if faults:
        text = "; ".join(f"{each['name']} is {each['state']}" for each in faults)
        blocks.append(Verdict(f"Found: {text}.", False))
    if any(event.topic == "diagnosis" and event.thruster is None for event in run.events):
        blocks.append(Verdict("Found: the motors lost power.", False))
    return blocks or [Verdict("Every thruster was sound at the end.", True)]


def _why_not(run: Run) -> str:
    if not run.armed.any():
        return "The vehicle was never armed."
    if not len(run.nav_time_s):
        return "No navigation came."
    errors = ("Frame error", "Unit error")
    return next((event.text for event in run.events if event.text.startswith(errors)), "")


def thruster_table(run: Run) -> Table:
    verdicts = {event.thruster: event for event in run.events if event.topic == "diagnosis"}
    rows = []
    for name, state in zip(run.vehicle.thruster_names, run.thruster_states, strict=True):
        evidence = _MEANINGS.get(state, "")
        if verdict := verdicts.get(name):
            evidence += f" At {verdict.time_s:.1f} s: {verdict.text}"
        rows.append((name, state, evidence.strip()))
    return Table(("Thruster", "State", "Evidence"), rows)


def timeline(events: Sequence[Event]) -> list[Block]:
    """Diagnoses are always listed, each with the suspicion that led to it. In a long run the other
    suspicions give way, and then the routine events."""
    events = sorted(events, key=lambda event: event.time_s)
    counts: Counter[str] = Counter()
    kept, last_probe = set(), None
    for at, event in enumerate(events):
        kind = event.topic if event.topic in ("diagnosis", "probe") else "routine"
        counts[kind] += 1
        last_probe = at if kind == "probe" else last_probe
        if kind == "diagnosis":
            kept |= {at, at if last_probe is None else last_probe}
        elif counts[kind] <= (_MOST_PROBES if kind == "probe" else _MOST_EVENTS):
            kept.add(at)
    rows = [(f"{events[at].time_s:.2f}", events[at].topic, events[at].text) for at in sorted(kept)]
    blocks: list[Block] = [Table(("Time (s)", "Topic", "What happened"), rows)]
    probes = counts["probe"] - sum(topic == "probe" for _, topic, _ in rows)
    if probes:
        blocks.append(f"{probes} more lines on suspicions and their tests are in the log.")
    if routine := len(events) - len(rows) - probes:
        blocks.append(f"{routine} later routine events are in the log.")
    return blocks
