"""Runs a campaign."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import get_args

from limphome.autopilot.warm_up import warm_up
from limphome.errors import InputError, find_name
from limphome_hil.bench import RUNS_FOLDER
from limphome_hil.campaign.draws import Conditions, FaultSet, draw_scenario
from limphome_hil.campaign.journal import Journal, fingerprint
from limphome_hil.campaign.statistics import Rate, rate
from limphome_hil.campaign.trial import HOLDS_FOR_S, METHODS, Outcome, run_trial
from limphome_hil.campaign.workers import workers as open_workers
from limphome_hil.scenario import MAX_DURATION_S, Scenario, load_scenario

MAX_RUNS = 100_000


@dataclass(frozen=True, eq=False)
class Campaign:
    scenarios: list[Scenario]  # of each run
    outcomes: dict[str, list[Outcome]]  # for each method, by run
    out: Path

    def rate(self, method: str = "limphome", runs: Sequence[int] | None = None) -> Rate:
        outcomes = self.outcomes[method]
        return rate([outcomes[run].success for run in runs or range(len(outcomes))])

    def summary(self) -> dict[str, object]:
        rates = {method: self.rate(method)._asdict() for method in self.outcomes}
        failed = [outcome.run for outcome in self.outcomes["limphome"] if not outcome.success]
        return {
            "runs": len(self.scenarios),
            "methods": rates,
            "failed": failed,
            "out": str(self.out),
        }


def campaign(
    scenario: Scenario | str | Path,
    out: str | Path | None = None,
    *,
    runs: int = 100,
    faults: str = "dead",
    seed: int = 0,
    duration_s: float = 180.0,
    max_current_mps: float = 0.2,
    stay_s: float | None = None,
    baselines: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[float], None] = lambda share_done: None,
) -> Campaign:
    """Writes runs.csv, report.html and failed/*.toml. Called again, it carries on where it was."""
    base = load_scenario(scenario)
    if not (1 <= runs <= MAX_RUNS and seed >= 0 and (workers is None or 1 <= workers <= 1024)):
        raise InputError(f"give 1 to {MAX_RUNS} runs, 1 to 1024 workers, and a seed of 0 or more.")
    if not (HOLDS_FOR_S <= duration_s <= MAX_DURATION_S and 0 <= max_current_mps <= 10):
        raise InputError("give a duration of 10 s to 24 h, and a current of 0 to 10 m/s.")
    if stay_s is not None and not stay_s >= 2 * HOLDS_FOR_S:
        raise InputError("give a stay of 20 s or more, or none.")
    fault_set = get_args(FaultSet)[find_name(faults, get_args(FaultSet), "set of faults")]
    conditions = Conditions(fault_set, seed, float(duration_s), float(max_current_mps), stay_s)
    scenarios = [draw_scenario(base, conditions, run) for run in range(runs)]
    folder = Path(out or RUNS_FOLDER / f"{base.name}-campaign-{fingerprint(base, conditions)}")
    journal = Journal(folder / "journal.jsonl", base, conditions)
    methods = METHODS if baselines else METHODS[:1]
    done = {(outcome.run, outcome.method) for outcome in journal.outcomes}
    left = [(run, method) for run in range(runs) for method in methods if (run, method) not in done]
    if left:
        if scheduler is None:
            warm_up(base.vehicle, base.file.planner)
        waiting, finished = iter(left), runs * len(methods) - len(left)
        with open_workers(workers, scheduler) as (pool, width):
            running: set[Future[Outcome]] = set()
            while running := running | {
                pool.submit(run_trial, base, conditions, *trial)
                for trial in islice(waiting, 2 * width - len(running))
            }:
                ended, running = wait(running, return_when=FIRST_COMPLETED)
                for future in ended:
                    journal.add(future.result())
                finished += len(ended)
                progress(finished / (runs * len(methods)))
    known = {(outcome.run, outcome.method): outcome for outcome in journal.outcomes}
    outcomes = {str(method): [known[run, method] for run in range(runs)] for method in methods}
    result = Campaign(scenarios, outcomes, folder)

    from limphome_hil.campaign.write_up import write_up

    write_up(result)
    return result
