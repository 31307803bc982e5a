"""One thruster's life, driven by made-up readings."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limphome.diagnosis import evidence
from limphome.diagnosis.readings import VARIES, Reading, Trust, pooled
from limphome.diagnosis.status import FIRST_RETEST_S, Change, Phase, ThrusterStatus


class Life:
    """Answers each test as a thruster with these gains would."""

    def __init__(self, reversible=True):
        self.status, self.time_s = ThrusterStatus("port", reversible), 0.0

    def test(self, ahead, astern=None, times=1, **keys):
        changes = []
        for _ in range(times):
            side, self.time_s = self.status.next_side or 1, self.time_s + 1.0
            share = ahead if side > 0 or astern is None else astern
            changes.append(self.status.hear(self.time_s, Reading(side, share, 0.05, **keys)))
        return [change for change in changes if change]


def test_it_is_untested_until_it_answers():
    life = Life()
    assert life.status.state == "untested"
    assert life.test(1.0) == []
    assert life.status.state == "sound"


def test_suspicion_alone_never_condemns_or_takes_it_out_of_service():
    status = Life().status
    changes = [status.suspect(float(time_s)) for time_s in range(100)]
    assert [change for change in changes if change] == [Change.SUSPECTED]
    assert (status.state, status.gains, status.due_s) == ("suspect", (1.0, 1.0), 0.0)


def test_a_full_answer_clears_a_suspect():
    life = Life()
    life.status.suspect(0.0)
    assert life.test(0.95) == [Change.CLEARED]
    assert (life.status.state, life.status.due_s) == ("sound", math.inf)


@pytest.mark.parametrize(
    ("ahead", "astern", "steady", "kind", "gains", "words"),
    [
        (0, 0, 0, "dead", (0, 0), "0% ahead and 0% astern"),
        (0, 0, -0.5, "stuck", (0, 0), "about -20 N"),
        (-1, -1, 0, "reversed", (-1, -1), "-100% ahead and -100% astern"),
        (0.5, 0.5, 0, "weak", (0.5, 0.5), "50% ahead and 50% astern"),
        (0, 1, 0, "reverse-only", (0, 1), "0% ahead and 100% astern"),
    ],
)
def test_w9_each_kind_is_settled_and_its_evidence_agrees(ahead, astern, steady, kind, gains, words):
    life = Life()
    assert Change.VERDICT in life.test(
        ahead, astern, times=3 if kind == "weak" else 4, steady=steady
    )
    assert (life.status.phase, life.status.state) == (Phase.FAULTY, kind)
    assert life.status.gains == pytest.approx(gains, abs=0.01)
    text = evidence.tested(life.status, 40.0)
    assert text.startswith(f"port is {kind}: ")
    assert words in text


@pytest.mark.parametrize("trust", [Trust.FREE, Trust.STILL, Trust.TOUCHED, Trust.AFLOAT])
def test_the_less_a_failure_is_trusted_the_more_of_them_it_takes(trust):
    life = Life()
    assert Change.VERDICT not in life.test(0.0, times=trust - 1, trust=trust)
    assert Change.VERDICT in life.test(0.0, trust=trust)


def test_a_test_that_straddles_a_death_does_not_make_it_weak():
    status = Life().status
    for side, share in [(-1, 0.65), (1, 0.14), (-1, -0.1), (1, 0.1), (-1, 0.0)]:
        status.hear(1.0, Reading(side, share, 0.11))
        assert status.state != "weak"
    assert status.state == "dead"


def test_a_weak_one_that_then_dies_is_called_dead():
    life = Life()
    life.test(0.3, times=3)
    assert life.status.state == "weak"
    life.test(0.05, times=5)
    assert life.status.state == "dead"


@pytest.mark.parametrize(("share", "is_named"), [(0.4, False), (0.25, True)])
def test_one_that_was_always_weaker_than_its_peers_must_be_far_weaker(share, is_named):
    assert (Change.VERDICT in Life().test(share, times=60, usual_sigma=0.22)) == is_named


def test_a_dead_one_is_retested_ever_less_often_and_readmitted_when_it_works():
    life, waits_s = Life(), []
    life.test(0.0, times=4)
    for _ in range(8):
        waits_s.append(life.status.due_s - life.time_s)
        life.test(0.0)
    assert waits_s == sorted(waits_s)
    assert (waits_s[0], waits_s[-1]) == (FIRST_RETEST_S, 60.0)
    assert life.test(1.0, times=4) == [Change.READMITTED]
    assert (life.status.state, life.status.gains) == ("sound", (1.0, 1.0))


def test_one_that_fails_again_at_once_is_left_out_for_good():
    life = Life()
    life.test(0.0, times=4)
    life.test(1.0, times=4)
    life.test(0.0)
    assert life.test(1.0, times=20) == []
    assert (life.status.state, life.status.in_service) == ("intermittent", False)


READINGS = st.builds(
    Reading,
    side=st.sampled_from([1, -1]),
    share=st.floats(-3, 3),
    sigma=st.floats(0.01, 1),
    usual_sigma=st.floats(0.05, 0.3),
    trust=st.sampled_from(Trust),
)


@given(st.lists(READINGS, max_size=30))
def test_readings_that_no_peer_vouches_for_never_condemn(readings):
    status = Life().status
    for time_s, reading in enumerate(readings):
        assert status.hear(time_s, reading._replace(trust=Trust.NONE)) is not Change.VERDICT


@given(st.lists(READINGS | st.none(), max_size=40))
def test_whatever_it_hears_its_state_holds_together(inputs):
    status = Life().status
    for time_s, reading in enumerate(inputs):
        before = status.phase
        status.hear(time_s, reading) if reading else status.suspect(time_s)
        has_verdict = status.phase in (Phase.EXAMINED, Phase.FAULTY, Phase.WRITTEN_OFF)
        assert has_verdict == (status.state not in ("sound", "untested", "suspect"))
        assert has_verdict or status.gains == (1.0, 1.0)
        assert before is not Phase.WRITTEN_OFF or status.phase is before
        if status.phase in (Phase.SUSPECT, Phase.EXAMINED):
            assert status.due_s <= time_s


@pytest.mark.parametrize("sigma", [0.05, 0.2, 0.5])
def test_a_sound_thruster_read_through_noise_is_not_condemned(sigma):
    random, status = np.random.default_rng(0), Life().status
    for time_s in range(3000):
        status.suspect(time_s)
        share = math.exp(random.normal(0, VARIES)) + random.normal(0, sigma)
        reading = Reading(status.next_side or 1, share, sigma)
        assert status.hear(time_s, reading) is not Change.VERDICT


def test_pooling_like_readings_shrinks_the_error_by_the_root_of_their_number():
    assert pooled([Reading(1, 0.0, 0.2)] * 4).sigma == pytest.approx(0.1, rel=1e-3)
