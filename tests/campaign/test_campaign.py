import csv

import pytest

from flying import scenario_of
from limphome import InputError
from limphome_hil.bench import bench
from limphome_hil.campaign.draws import Conditions, draw_scenario
from limphome_hil.campaign.journal import Journal
from limphome_hil.campaign.runner import campaign
from limphome_hil.campaign.statistics import mcnemar_p_value, rate
from limphome_hil.campaign.trial import judge, run_trial, tolerance_of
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


@pytest.mark.parametrize(
    ("vehicle", "water", "thruster", "expected_m"),
    [
        ("girona500", "ideal", "sway", (0.2, 0.3)),
        ("girona500", "coastal", "heave-bow", (0.5, 0.5)),
        ("girona500", "coastal", "sway", (1.0, 1.0)),
        ("atmos", "coastal", "valve-1", (0.2, 0.3)),
    ],
)
def test_the_tolerance_fits_the_water_and_what_is_left(vehicle, water, thruster, expected_m):
    fault = {"at_s": 1, "thruster": thruster, "kind": "dead"}
    assert tolerance_of(scenario_of(vehicle, world={"water": water}, fault=[fault])) == expected_m


def test_a_stay_ends_the_run_a_fixed_time_after_it_arrives():
    base = load_scenario("bluerov2-heavy-recovery")
    stayed = run_trial(base, Conditions("none", stay_s=20), 0, "fixed-mixer")
    cut = Conditions("none", duration_s=stayed.arrival_s + 20)
    assert run_trial(base, cut, 0, "fixed-mixer") == stayed


def test_a_journal_of_version_1_is_carried_on_but_not_in_other_water(tmp_path):
    (tmp_path / "s.toml").write_text(
        'vehicle = "atmos"\n[[disturbance]]\nat_s = 1\nkind = "nav-spikes"\n'
        '[[fault]]\nat_s = 1\nthruster = "valve-1"\nkind = "dead"\n'
    )
    (tmp_path / "journal.jsonl").write_text(
        '{"format_version": 1, "campaign": "34d97ea8b4a7"}\n'
        '{"run": 0, "method": "limphome", "success": true, "arrival_s": 3.0, '
        '"hold_distance_m": 0.1, "broken_limit": "", "diagnoses": "", "blamed_wrongly": false}\n'
    )
    base, conditions = load_scenario(tmp_path / "s.toml"), Conditions(duration_s=12.0)
    assert Journal(tmp_path / "journal.jsonl", base, conditions).outcomes[0].arrival_s == 3
    with pytest.raises(InputError, match="another scenario"):
        Journal(tmp_path / "journal.jsonl", base.changed(world={"water": "pool"}), conditions)
