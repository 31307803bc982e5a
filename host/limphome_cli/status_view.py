"""The daemon's status as a page of text."""

from typing import Any

_HALF_BAR = 10


def status_text(told: dict[str, Any]) -> str:
    board, navigation, timing, log = (told[key] for key in ("board", "navigation", "timing", "log"))
    link = "connected" if board["connected"] else "not connected"
    rows = {
        "Position": _labelled(("north", "east", "down"), told["position_m"], "{:.2f} m"),
        "Attitude": _labelled(("roll", "pitch", "heading"), told["attitude_deg"], "{:.0f}°"),
        "Goal": _goal(told["goal"]),
        "Link": f"{link}, {board['link_faults']} faults. {board['reason']}",
        "Navigation": navigation["problem"]
        or f"{navigation['rate_hz']:g} Hz by {navigation['source']}; "
        f"{navigation['rejected']} messages refused",
        "Timing": f"{timing['median_ms']:.1f} ms a cycle, at worst {timing['worst_ms']:.0f} ms; "
        f"{timing['missed']} of {timing['cycles']} late",
        "Log": log["problem"] or log["path"],
    }
    width = max(len(thruster["name"]) for thruster in told["thrusters"])
    lines = [
        f"{told['vehicle']}: {'ARMED, ' * told['armed']}{told['mode']}",
        "",
        *(f"{label:<11} {text}" for label, text in rows.items()),
        "",
        *(_thruster(thruster, width) for thruster in told["thrusters"]),
        "",
        *(f"{event['time_s']:8.1f} s  {event['text']}" for event in told["events"][-5:]),
    ]
    # A name from a file must not steer the terminal.
    return "\n".join("".join(filter(str.isprintable, line)).rstrip() for line in lines)


def _labelled(names: tuple[str, ...], values: list[float | None] | None, form: str) -> str:
    if values is None:
        return "unknown"
    pairs = zip(names, values, strict=True)
    return ", ".join(f"{name} {'?' if each is None else form.format(each)}" for name, each in pairs)


def _goal(goal: dict[str, Any] | None) -> str:
    if goal is None:
        return "none"
    away = "" if goal["distance_m"] is None else f", {goal['distance_m']:.2f} m away"
    return f"{goal['name']} at {', '.join(f'{each:.2f}' for each in goal['position_m'])}{away}"


def _thruster(thruster: dict[str, Any], width: int) -> str:
    cells = round(_HALF_BAR * thruster["command"])
    bar = f"{'#' * -cells:>{_HALF_BAR}}|{'#' * cells:<{_HALF_BAR}}"
    use = "" if thruster["in_service"] else ", not in use"
    use = ", locked out" if thruster["locked_out"] else use
    name, force_n, state = thruster["name"], thruster["force_n"], thruster["state"]
    return f"{name:<{width}}  [{bar}] {force_n:7.1f} N  {state}{use}"
