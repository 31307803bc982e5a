import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from limphome import InputError, read_mission

# On the equator of WGS 84, a degree is 110 574 m of latitude and 111 319 m of longitude.
ORIGIN = (0.0, 10.0)
NORTH_M, EAST_M = 110.574, 111.319


def row(number, command, *params, frame=3):
    return "\t".join(map(str, [number, 0, frame, command, *params, *[0] * (7 - len(params)), 1]))


def wpl(*rows):
    return "\n".join(["QGC WPL 110", row(0, 16, 0, 0, 0, 0, 0.0, 10.0, 12, frame=0), *rows, ""])


DIVE = wpl(
    row(1, 178, 1, 0.4),
    row(2, 16, 0, 1.5, 0, 0, 0.001, 10.0, -5),
    row(3, 16, 0, 0, 0, 90, 0.001, 10.001, -7.5),
    row(4, 21, 0, 0, 0, 0, 0.0, 10.001, 0),
)


def item(command, *params, frame=3):
    return {"type": "SimpleItem", "command": command, "frame": frame, "params": list(params)}


def plan(*items, **more):
    mission = {"items": items, "plannedHomePosition": [0.0, 10.0, 400], "firmwareType": 12}
    return json.dumps({"fileType": "Plan", "version": 1, "mission": mission, **more})


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("missions")

    def read(text, name="dive.txt", origin=ORIGIN, **options):
        (folder / name).write_bytes(text.encode())
        return read_mission(folder / name, origin, **options)

    return read


def places(read):
    return [pytest.approx(each.position_m, abs=0.01) for each in read.mission.waypoint]


def test_a_wpl_dive(read):
    found = read(DIVE)
    assert places(found) == [
        (NORTH_M, 0, 5), (NORTH_M, EAST_M, 7.5), (0, EAST_M, 7.5), (0, EAST_M, 0)
    ]  # fmt: skip
    first, second = found.mission.waypoint[:2]
    assert (first.radius_m, first.heading_deg, first.cruise_speed_mps) == (1.5, None, 0.4)
    assert second.heading_deg == 90
    assert found.mission.home.position_m == pytest.approx((0, 0, 0), abs=1e-6)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + DIVE.replace("\n", "\r\n"),
        "Dive of Tuesday\n\n" + DIVE.replace("\n", "\n\n# a note\n"),
        DIVE.replace("\t", "  ").lower(),
        DIVE.replace("\t", ","),
        DIVE.replace("\t", ", "),
        DIVE.replace("\t", ";").replace(".", ","),
        DIVE.replace("110\n", "110\t\t\t\n") + "\t\t\t\n",
    ],
)
def test_wpl_as_people_save_it(read, saved):
    assert read(saved) == read(DIVE)


def test_jumps_repeat(read):
    there, back = (row(n, 16, 0, 0, 0, 0, n * 3, 0, 2, frame=1) for n in (1, 2))
    found = read(wpl(there, back, row(3, 177, 1, 2)))
    assert [each.position_m[0] for each in found.mission.waypoint] == [3, 6] * 3
    with pytest.raises(InputError, match="Repeat less"):
        read(wpl(there, back, row(3, 177, 1, 1e9)))


def test_a_plan_with_a_survey_and_a_fence(read):
    survey = {
        "type": "ComplexItem",
        "complexItemType": "survey",
        "TransectStyleComplexItem": {"Items": [item(16, 0, 0, 0, None, 0.0, 10.001, -3)]},
    }
    fence = {"circles": [{"inclusion": True, "circle": {"center": [0.001, 10], "radius": 300}}]}
    text = plan(item(16, 0, 0, 0, 0, 0.001, 10, -2), survey, item(20, *[0] * 7), geoFence=fence)
    found = read(text, "dive.plan")
    assert places(found) == [(NORTH_M, 0, 2), (0, EAST_M, 3), (0, 0, 0)]
    assert [each.heading_deg for each in found.mission.waypoint] == [0, None, None]
    assert found.mission.fence.center_m == pytest.approx((NORTH_M, 0), abs=0.01)


def test_every_unsupported_item_is_named(read):
    text = plan(
        item(16, 4, 0, 0, None, 0.001, 10, -2),
        item(16, 0, 0, 0, None, 0.001, 10, 2, frame=10),
        item(16, 0, 0, 0, None, 0.001, 10, 50),
        item(183, *[0] * 7),
        item(177, 1, -1, *[0] * 5),
        {"type": "ComplexItem", "complexItemType": "StructureScan"},
        geoFence={"polygons": [{"inclusion": False, "polygon": [[0, 10], [1, 10], [1, 11]]}]},
        rallyPoints={"points": [[0, 10, 0]]},
    )
    words = "holding for 4 s", "above the bottom", "50 m above the surface", "DO_SET_SERVO"
    words += "for ever", "StructureScan", "exclusion zone", "rally"
    with pytest.raises(InputError) as refusal:
        read(text)
    found = read(text, skip_unsupported=True)
    assert len(found.skipped) == len(words)
    assert all(word in str(refusal.value) and word in " ".join(found.skipped) for word in words)
    assert places(found) == [(NORTH_M, 0, 2)]


@pytest.mark.parametrize(
    ("text", "origin", "words"),
    [
        (DIVE, None, "origin_deg"),
        (DIVE, (0.0, -170.0), "km from the navigation's origin"),  # the antipode
        (DIVE.replace("-7.5\t1", "-7.5"), ORIGIN, "line 5"),
        (DIVE.replace("110", "120"), ORIGIN, "WPL 120"),
        (DIVE.replace("0.001", "1000"), ORIGIN, "no latitude"),
        (wpl(), ORIGIN, "no waypoint"),
        ('{"fileType": "Plan"}', ORIGIN, "lacks 'mission'"),
        ('{"mission": ', ORIGIN, "not valid JSON"),
        ("north,east\n1,2\n", ORIGIN, "not a mission"),
    ],
)
def test_refusals_say_why(read, text, origin, words):
    with pytest.raises(InputError, match=words):
        read(text, origin=origin)


def test_toml_needs_no_origin(read):
    assert places(read("[[waypoint]]\nposition_m = [1, 2, 3]", "a.TOML", None)) == [(1, 2, 3)]


NUMBERS = st.sampled_from([0, 1, -1, 2, 0.001, 10, -5, 1e300, float("nan"), float("inf")])
COMMANDS = st.sampled_from([16, 17, 20, 21, 177, 178, 9999])


@given(st.lists(st.tuples(COMMANDS, st.integers(0, 11), st.tuples(*[NUMBERS] * 7)), max_size=4))
def test_any_items_give_a_mission_or_a_refusal(read, items):
    rows = [row(n, what, *params, frame=frame) for n, (what, frame, params) in enumerate(items, 1)]
    try:
        found = read(wpl(*rows), skip_unsupported=True)
    except InputError:
        return
    assert all(max(map(abs, each.position_m)) <= 1e6 for each in found.mission.waypoint)


def test_ardusubs_own_dive(shared):
    path, origin = shared / "data/missions/ardusub_dive_mission.waypoints", (33.80978, -118.393982)
    with pytest.raises(InputError, match=r"(?s)LOITER_TURNS.*home position is \d+ km away"):
        read_mission(path, origin)
    found = read_mission(path, origin, skip_unsupported=True)
    assert found.mission.home is None
    # There, a degree is 92.59 km of longitude and 110.92 km of latitude.
    assert places(found)[:3] == [(0, 0, 50), (0, -41.665, 50), (58.79, -41.665, 50)]
    assert found.mission.waypoint[-1].position_m[2] == 0


@pytest.mark.parametrize(
    ("name", "words"), [("sample", "NAV_TAKEOFF"), ("sample_with_survey", r"\(survey\), part 2")]
)
def test_aircraft_plans_are_refused_item_by_item(shared, name, words):
    with pytest.raises(InputError, match=f"(?s)(?=.*{words}).*50 m above the surface"):
        read_mission(shared / f"data/missions/qgroundcontrol_{name}.plan", (47.3977, 8.5456))
