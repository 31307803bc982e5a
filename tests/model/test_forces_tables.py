import numpy as np
import pytest

from limphome import InputError, simulate
from limphome.records.tables import STATE_COLUMNS, read_forces, write_forces

NAMES = ("surge-port", "surge-starboard", "sway")


def read(tmp_path, text):
    (tmp_path / "forces.csv").write_bytes(text.encode())
    return read_forces(tmp_path / "forces.csv", NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "time_s,sway,surge-port\n0,1.5,2\n2.5,0,-3\n",
        "\ufeffTime_s;SWAY;Surge-Port\r\n0;1,5;2\r\n2,5;0;-3\r\n;;\r\n",
        "Trial 4\n\ntime_s\tsway\tsurge-port\n\n0\t1.5\t2\n2.5\t0\t−3\n",
        ',"sway", "time_s" ,surge-port,\n,1.5, 0,2,\n,0, 2.5,-3,\n'.replace('" ,', '",'),
    ],
)
def test_a_forces_table_reads_the_same_however_it_was_saved(tmp_path, text):
    time_s, force_n = read(tmp_path, text)
    assert time_s.tolist() == [0, 2.5]
    assert force_n.tolist() == [[2, 0, 1.5], [-3, 0, 0]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time_s,swya\n0,1\n", "'swya'. Did you mean 'sway'"),
        ("time_s,sway\n0,1\n1,nan\n", "line 3, column 'sway'"),
        ("time_s,sway\n0,1\n1\n", "line 3, column 'sway'"),
        ("time_s,sway\n0,1\n2,1\n1,1\n", "line 4, column 'time_s'"),
        ("time_s,sway,Sway\n0,1,2\n", "twice"),
        ("time_s,sway\n0,1,5\n", "more cells"),
        ("time_s,sway\n", "no rows"),
        ("t,sway\n0,1\n", "header"),
    ],
)
def test_a_bad_forces_table_is_refused_with_its_place(tmp_path, text, words):
    with pytest.raises(InputError, match=f"forces.csv.*{words}"):
        read(tmp_path, text)


def test_forces_come_back_to_the_last_digit_and_names_stay_text(tmp_path):
    names, force_n = ("=SUM(A1)", "a,b"), np.random.default_rng(0).normal(size=(3, 2))
    write_forces(tmp_path / "f.csv", names, np.arange(3.0), force_n)
    assert (tmp_path / "f.csv").read_text().startswith('time_s,\'=SUM(A1),"a,b"\n')
    assert (read_forces(tmp_path / "f.csv", names)[1] == force_n).all()


def test_simulate_writes_a_state_for_each_row_and_names_what_it_limited(tmp_path):
    (tmp_path / "f.csv").write_text("time_s,sway\n0,99\n30,99\n60,0\n")
    result = simulate("girona500", tmp_path / "f.csv", tmp_path / "s.csv")
    states = np.genfromtxt(tmp_path / "s.csv", delimiter=",", names=True)
    assert states.dtype.names == STATE_COLUMNS
    assert states["time_s"].tolist() == [0, 30, 60]
    assert states["v_mps"][-1] == pytest.approx(np.sqrt(36.26 / 148), abs=1e-3)
    assert result.limited == ("sway",)


def test_simulate_will_not_write_over_its_own_input(tmp_path):
    (tmp_path / "f.csv").write_text("time_s,sway\n0,1\n1,0\n")
    with pytest.raises(InputError, match="one of the inputs"):
        simulate("girona500", tmp_path / "f.csv", tmp_path / "f.csv")
    assert (tmp_path / "f.csv").read_text().startswith("time_s,sway")
