import pytest

from limphome_fw.guard import Guard
from limphome_wire import messages

T0 = 0xFFFFF0  # the host's clock wraps in every test


def offered():
    guard = Guard(messages.REASON_BOOT, 5)
    guard.offer(77)
    return guard


def armed():
    guard = offered()
    assert guard.arm(guard.session, T0) is True
    return guard


def admit(guard, after_ms, session=None):
    return guard.admit(guard.session if session is None else session, (T0 + after_ms) & 0xFFFFFF)


def test_it_boots_disarmed_and_nothing_but_an_offer_arms_it():
    guard = Guard(messages.REASON_BOOT, 0x1000005)
    assert (guard.armed, guard.offered, guard.killed, guard.left_us) == (False, False, False, 0)
    assert guard.session == 5
    assert guard.arm(5, 0) is False
    assert guard.admit(5, 1) is False
    guard.advance(1000, False)
    assert (guard.armed, guard.reason) == (False, messages.REASON_BOOT)


@pytest.mark.parametrize(("waited_us", "arms"), [(0, True), (249_999, True), (250_000, False)])
def test_an_offer_lapses(waited_us, arms):
    guard = offered()
    guard.advance(waited_us, False)
    assert guard.arm(guard.session, T0) == arms


def test_asking_again_neither_changes_nor_prolongs_an_offer():
    guard = offered()
    session = guard.session
    guard.advance(200_000, False)
    guard.offer(1)
    assert (guard.session, guard.left_us) == (session, 50_000)


def test_an_offer_is_good_for_its_own_session_and_once():
    guard = offered()
    assert not guard.arm(guard.session + 1, T0)
    assert guard.arm(guard.session, T0)
    assert guard.reason == messages.REASON_NONE
    assert not guard.arm(guard.session, T0)
    guard.trip(messages.REASON_HOST)
    assert not guard.arm(guard.session, T0)


@pytest.mark.parametrize("entropy", [0, 1, 0xFFFFFE, 0xFFFFFF, 0x1FFFFFF, 0x3FFFFFFF])
def test_each_offer_is_a_new_session(entropy):
    guard = Guard(messages.REASON_BOOT, 5)
    guard.offer(entropy)
    assert guard.session != 5
    assert 0 <= guard.session <= 0xFFFFFF


def test_sessions_follow_the_entropy():
    guards = [Guard(messages.REASON_BOOT, 5) for _ in range(50)]
    for entropy, guard in enumerate(guards):
        guard.offer(entropy)
    assert len({guard.session for guard in guards}) == 50


def test_an_armed_guard_makes_no_offer():
    guard = armed()
    session = guard.session
    guard.offer(1)
    assert (guard.session, guard.offered, guard.armed) == (session, False, True)


@pytest.mark.parametrize(
    ("silent_us", "still_armed"), [(246_999, True), (247_000, False), (-1, False)]
)
@pytest.mark.parametrize("renewed", [False, True])
def test_the_lease_runs_out(silent_us, still_armed, renewed):
    guard = armed()
    if renewed:
        guard.advance(50_000, False)
        assert admit(guard, 50) is True
    guard.advance(silent_us, False)
    assert guard.armed == still_armed
    assert guard.reason == (messages.REASON_NONE if still_armed else messages.REASON_TIMEOUT)
    assert admit(guard, 300) == still_armed


def test_the_first_reason_is_kept():
    guard = armed()
    guard.advance(1000, True)
    guard.trip(messages.REASON_HOST)
    guard.advance(500_000, False)
    assert (guard.armed, guard.reason, guard.left_us) == (False, messages.REASON_KILL_SWITCH, 0)


def test_the_kill_switch_withdraws_and_refuses_offers():
    guard = offered()
    guard.advance(1, True)
    guard.offer(1)
    assert not guard.arm(guard.session, T0)


@pytest.mark.parametrize(
    ("after_ms", "admitted"), [(-1, False), (0, False), (1, True), (1000, True), (1001, False)]
)
def test_a_setpoint_must_be_newer_but_not_from_another_age(after_ms, admitted):
    assert admit(armed(), after_ms) is admitted


def test_a_repeat_or_another_session_does_not_renew_the_lease():
    guard = armed()
    assert admit(guard, 20)
    guard.advance(10_000, False)
    assert not admit(guard, 20)
    assert not admit(guard, 19)
    assert not admit(guard, 30, session=guard.session + 1)
    assert guard.left_us == 237_000


@pytest.mark.parametrize(("held_us", "admitted"), [(100_500, True), (100_501, False)])
def test_a_frame_that_was_held_up_is_refused(held_us, admitted):
    guard = armed()
    guard.advance(50_000 + held_us, False)  # 500 µs of that is forgiven as drift
    assert admit(guard, 50) is admitted


def test_the_lease_counts_from_when_the_host_sent_the_frame():
    guard = armed()
    guard.advance(130_000, False)
    assert admit(guard, 50)
    assert guard.left_us == 247_000 - 80_000 + 500


def test_a_host_clock_half_a_percent_slow_never_trips_it():
    guard = armed()
    for cycle in range(1, 5000):
        guard.advance(50_250, False)
        assert admit(guard, 50 * cycle)
