import csv

import pytest

from limphome import InputError
from limphome_hil.bench import bench
from limphome_hil.campaign.draws import Conditions, draw_scenario
from limphome_hil.campaign.runner import campaign
from limphome_hil.campaign.statistics import mcnemar_p_value, rate
from limphome_hil.campaign.trial import judge
from limphome_hil.scenario import load_scenario

SHORT = {"runs": 3, "duration_s": 12, "workers": 2}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return campaign("girona500-recovery", tmp_path_factory.mktemp("whole"), **SHORT)


def table(result):
    return (result.out / "runs.csv").read_text()


def test_every_method_flies_the_same_runs_and_each_is_a_row(whole):
    rows = list(csv.DictReader(table(whole).splitlines()))
    assert [row["method"] for row in rows] == ["limphome", "fixed-mixer", "re-allocation"] * 3
    assert [row["fault"] for row in rows[::3]] == [
        "surge-port dead",
        "surge-starboard dead",
        "sway dead",
    ]
    assert "Wilson" in (whole.out / "report.html").read_text()


def test_a_killed_campaign_carries_on_to_the_same_result(whole, tmp_path):
    journal = (whole.out / "journal.jsonl").read_bytes()
    (tmp_path / "journal.jsonl").write_bytes(journal[: len(journal) // 2])
    flown = []
    resumed = campaign("girona500-recovery", tmp_path, **SHORT, progress=flown.append)
    assert table(resumed) == table(whole)
    assert flown[0] > 4 / 9


def test_another_campaign_is_not_mixed_into_the_same_folder(whole):
    with pytest.raises(InputError, match="another scenario"):
        campaign("girona500-recovery", whole.out, **SHORT, seed=7)


def test_a_failed_run_gives_the_same_outcome_on_the_full_bench(whole):
    failed = next(each for each in whole.outcomes["limphome"] if not each.success)
    scenario = load_scenario(whole.out / f"failed/run-{failed.run}.toml")
    again = judge(scenario, bench(scenario).flown)
    assert (again.success, again.diagnoses) == (False, failed.diagnoses)
    assert again.hold_distance_m == pytest.approx(failed.hold_distance_m, abs=0.01)


def test_a_real_local_dask_cluster_gives_the_same_result(whole, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        result = campaign(
            "girona500-recovery", tmp_path, **SHORT, scheduler=cluster.scheduler_address
        )
    assert table(result) == table(whole)


def test_draws_keep_to_the_stated_conditions():
    for name, (nearest_m, farthest_m), most_mps in (
        ("bluerov2", (3, 20), 0.2),
        ("astrobee", (0.5, 2), 0),
    ):
        base = load_scenario(f"{name}-recovery")
        for run in range(40):
            file = draw_scenario(base, Conditions("all"), run).file
            trip_m = (
                sum(
                    (a - b) ** 2
                    for a, b in zip(file.start.position_m, file.home.position_m, strict=True)
                )
                ** 0.5
            )
            assert nearest_m - 0.01 < trip_m < farthest_m + 0.01
            assert sum(each**2 for each in file.world.current_mps) ** 0.5 <= most_mps + 1e-3
            assert file.world.model_error == 0.2


def test_the_statistics_match_textbook_values():
    interval = rate([True] * 81 + [False] * 182)  # Newcombe (1998), table I
    assert (interval.low, interval.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert mcnemar_p_value([True] * 9, [False] * 6 + [True] * 3) == pytest.approx(2 / 2**6)
