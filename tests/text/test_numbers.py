from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhuyi.text.numbers import read_chinese_number, read_number, values_in, write_myriads, write_number


@given(
    st.decimals(0, 10**12, places=2),
    st.sampled_from(["en", "de", "fr", "zh", "ru", "deu_Latn", "xx", None]),
    st.booleans(),
)
def test_a_written_number_reads_back_with_its_value(value, language, grouped):
    written = write_number(abs(value), language, grouped)
    assert read_number(written, language) == value
    assert value in values_in(f"a {written} b", language)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3万", 30_000),
        ("1.5亿", 150_000_000),
        ("3万5千", 35_000),
        ("3万5", 35_000),
        ("2亿3000万", 230_000_000),
        ("3万零5", 30_005),
        ("5千万", 50_000_000),
        ("二十三", 23),
        ("十五", 15),
        ("二〇二七", 2027),
        ("1,200万", 12_000_000),
        ("33 万", 330_000),
    ],
)
def test_chinese_numbers(text, value):
    assert read_chinese_number(text) == value


@pytest.mark.parametrize(
    ("text", "language", "value"),
    [
        ("twenty-three cats", "en", 23),
        ("two hundred", "en", 200),
        ("1.5 million", "en", 1_500_000),
        ("in October", "en", 10),
        ("zwölf", "de", 12),
    ],
)
def test_numbers_in_words_count(text, language, value):
    assert value in values_in(text, language)


def test_a_copied_separator_changes_the_value():
    assert Decimal(1400) not in values_in("1,400 Euro", "de")
    assert Decimal(13) not in values_in("thirty", "en")


@pytest.mark.parametrize(
    ("value", "expected"),
    [(2500, "2500"), (30_000, "3万"), (1_250_000, "125万"), (150_000_000, "1.5亿"), (2 * 10**12, "2万亿")],
)
def test_write_myriads_uses_largest_unit(value, expected):
    assert write_myriads(Decimal(value)) == expected


@given(st.integers(1, 10**15))
def test_write_myriads_round_trips(value):
    assert value in values_in(f"共{write_myriads(Decimal(value))}人", "zh")
