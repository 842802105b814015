import pytest
from numpy.testing import assert_array_equal

from controlsvc.commissioning.logs import read_log
from controlsvc.errors import InvalidInput

TEXT = "time,é.q,é.torque\n999.5,-0.25,1.5e-3\n1000.25,0.5,2\n1001.5,0.75,-3.125\n"
GERMAN = TEXT.replace(",", ";").replace(".", ",").replace("é,", "é.")


def read(tmp_path, content):
    path = tmp_path / "log.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_log(path, ["é"])


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        GERMAN,
        GERMAN.replace("1000,", "1.000,"),
        '"' + GERMAN.replace(";", '","').replace("\n", '"\n"').removesuffix('"'),
        TEXT.replace(",", "\t").encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode("cp1252"),
        "sep=;\nRun 3: time and é.q, by Ann;;\n;;\n" + GERMAN.replace("\n", "\n;;\n\n"),
        "# " + TEXT.replace(",", " "),
        TEXT.replace("\n", ",ok\n").replace(",", ", ").replace("-0", "\u22120"),
        TEXT.replace("time,é.q,é.torque", "Time (s),É.Q [rad],é.torque [N·m]"),
    ],
)
def test_however_it_was_saved_it_reads_the_same(tmp_path, content):
    log = read(tmp_path, content)
    assert_array_equal(log.readings.time, [0, 0.75, 2])
    assert_array_equal(log.readings.q[:, 0], [-0.25, 0.5, 0.75])
    assert_array_equal(log.readings.torque[:, 0], [1.5e-3, 2, -3.125])
    assert log.notes == []


def test_rows_that_lack_a_number_are_left_out_and_counted(tmp_path):
    log = read(tmp_path, TEXT + "1002,,1\n1003,nan,1\n1004,0.1")
    assert len(log.readings.time) == 3
    assert "3 of 6" in log.notes[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no header like 'time,é.q,é.torque"),
        (b"PK\x03\x04\x00\xff" * 50, "save a workbook as CSV"),
        (TEXT.replace("é.torque", "é.tau"), "no column 'é.torque'"),
        (TEXT.replace("é.torque", "é.torque,é.q"), "'é.q' twice"),
        (TEXT.replace("time", "time (ms)"), "'time (ms)'. Convert"),
        (TEXT.replace("0.5,", "0,5,"), "line 3 has 4 cells"),
        (GERMAN.replace("1000,25", "1.000"), "line 3: '1.000' under 'time'"),
        ("time,é.q,é.torque\n1,2,\n2,3,\n", "no number under 'é.torque'"),
        (TEXT + "Total,1,2\n", "line 5: 'Total'"),
        (TEXT + "3,1,2\n", "line 5: time goes back"),
        (TEXT + '"' + "9" * 200_000, "quotation marks"),
        (TEXT.partition("\n")[0], "fewer than two readings"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_cannot_be_read_is_named(tmp_path, content, words):
    with pytest.raises(InvalidInput) as error:
        read(tmp_path, content)
    assert words in error.value.message
