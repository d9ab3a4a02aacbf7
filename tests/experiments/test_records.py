"""Records of ground motion: encodings, padding, row names, and units that stand in a title."""

import pytest

from minipinn.operators.tasks import records

MOTION = [0.25, -0.5, 0.0]
ROWS = "0,0.25\n0.02,-0.5\n0.04,0\n"
AT2 = "A valley\n{}\nNPTS= 3, DT= .02 SEC\n.25 -.5 .0 {}\n"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.at2", AT2.format("IN UNITS OF G", ".0 .0"), "utf-8"),
        ("a.at2", AT2.format("IN UNITS OF G", "\n*** End Data ***"), "utf-8"),
        ("a.at2", AT2.format("IN UNITS OF G", ".0\n END OF DATA\n\x1a"), "utf-8"),
        ("a.at2", AT2.format("Cañada", ""), "cp1252"),
        ("a.csv", "Cañada\nt,a\n" + ROWS, "cp1252"),
        ("a.csv", "t,a\r\ns,g\r\n" + ROWS, "utf-16"),
        ("a.csv", 't,a,note\n0,0.25,"calm,\nthen not"\n0.02,-0.5\n0.04,0\n', "utf-8"),
        ("a.txt", '"t" "a"\n"1" 0 0.25\n"2" 0.02 -0.5\n"3" 0.04 0\n', "utf-8"),
        ("a.csv", "PGA = 490 cm/s2\nPeak (gal): 490\nt,a\n" + ROWS, "utf-8"),
        ("a.csv", "Converted from cm/s2\nt,a (g)\n" + ROWS, "utf-8"),
    ],
)
def test_a_record_in_g_is_read(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    motion, dt = records.read(tmp_path / name)
    assert motion.tolist() == MOTION and dt == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "Acceleration in cm/s2\nt,a\n" + ROWS, "'cm/s2'.*units of g"),
        ("a.csv", "t,a (m/s²)\nraw,filtered\n" + ROWS, "units of g"),
        ("a.csv", "# cm/sec/sec\n# Station 4\n" + ROWS, "units of g"),
        ("a.at2", AT2.format("ACCELERATION (CM/S2)\nFILTERED", ""), "units of g"),
        ("a.at2", AT2.format("", "").replace(" .0 ", "\nEnd Data"), "2 values, but says NPTS=3"),
        ("a.at2", AT2.format("IN UNITS OF G", ".1 .0"), "4 values, but says NPTS=3"),
    ],
)
def test_a_record_that_would_be_misread_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        records.read(tmp_path / name)
