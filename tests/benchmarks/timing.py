"""How the comparisons are timed and printed."""

import time


def best_of(work, repeats=7):
    """The result, and the least time of several warm calls: what other load cannot lower."""
    result, times_s = work(), []
    for _ in range(repeats):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return result, min(times_s)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
