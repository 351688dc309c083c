import pytest

from zhuyi.text.loops import without_loops


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("ladder", "Leiter Leiter", "Leiter"),
        ("好", "Good, good, good, good.", "Good."),
        ("the cat sat on the mat", "die Katze saß auf der auf der auf der Matte", "die Katze saß auf der Matte"),
        ("Settings", "Einstellungenenenenenen", "Einstellungen"),
        ("cat", "猫猫猫猫猫", "猫"),
        ("no, no, no", "nein, nein, nein", None),
        ("不不不", "No, no, no.", None),
        ("thanks", "谢谢。", None),
        ("he already had it by then", "she said that that was that...", None),
        ("a million", "1.000.000.000", None),
    ],
)
def test_only_repeats_that_the_source_lacks_are_cut(source, translation, expected):
    assert without_loops(translation, source) == (expected or translation)
