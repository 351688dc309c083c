import csv
import gzip
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhuyi.errors import ZhuyiError
from zhuyi.text.pairs import read_pairs

PAIRS = [
    ("你好，世界！", "Hello, world!"),
    ("“走吧”，他说。", '"Let\'s go," he said.'),
    ("这是5英寸。", 'It is 5" long; no more.'),
    ("“不。”", '"No."'),
    ("谢谢。", "Thanks."),
]


def as_list(pairs):
    return list(zip(pairs.sources, pairs.targets, strict=True))


def plain(rows, separator="\t"):
    return "".join(separator.join(row) + "\n" for row in rows)


def spreadsheet(rows, separator, **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def call(content, name="pairs.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_pairs(tmp_path / name, **options)

    return call


SAVED = {
    "tabs": plain(PAIRS),
    "bars": plain(PAIRS, "|"),
    "csv": spreadsheet(PAIRS, ","),
    "semicolons": spreadsheet(PAIRS, ";"),
    "excel tabs": spreadsheet(PAIRS, "\t").encode("utf-16"),
    "all quoted": spreadsheet(PAIRS, "\t", quoting=csv.QUOTE_ALL),
    "old mac": plain(PAIRS).replace("\n", "\r"),
    "byte order mark": spreadsheet([("Source", "TARGET"), *PAIRS], ",").encode("utf-8-sig"),
    "chinese header": plain([("原文", "译文"), *PAIRS]),
    "title and empty rows": spreadsheet([("My pairs", ""), ("", ""), ("zh-CN", "en_US"), *PAIRS, ("", ""), ()], ";"),
    "target first": plain([("Target text", "Source text"), *[pair[::-1] for pair in PAIRS]]),
    "named among others": plain([("note", "Chinese", "id", "English"), *[("ok", s, "a", t) for s, t in PAIRS]]),
    "numbered": plain([(str(number), *pair, "") for number, pair in enumerate(PAIRS)]),
    "credit column": plain([(*pair, "CC-BY 2.0 (France)") for pair in PAIRS]),
    "padded": plain(PAIRS, " \t "),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_equals_the_clean_one(read, form):
    assert as_list(read(SAVED[form])) == PAIRS


def test_gzip_json_lines_and_xlsx(read):
    assert as_list(read(gzip.compress(plain(PAIRS).encode()), "pairs.tsv.gz")) == PAIRS
    records = "\n".join(json.dumps({"translation": {"en": target, "zh": source}}) for source, target in PAIRS)
    assert as_list(read(records, "pairs.jsonl", source="zh")) == PAIRS
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("Glossary",), (), ("中文", "英文"), *PAIRS]:
        book.active.append(row)
    book.save(content)
    assert as_list(read(content.getvalue(), "PAIRS.XLSX")) == PAIRS


CELLS = st.text('ab好,;" ', min_size=1).map(lambda cell: f"x{cell}".strip())


@given(pairs=st.lists(st.tuples(CELLS, CELLS), min_size=1), separator=st.sampled_from("\t,;"), quoted=st.booleans())
def test_whatever_a_spreadsheet_or_a_script_writes_is_read_back(read, pairs, separator, quoted):
    rows = [("source", "target"), *pairs]
    assert as_list(read(spreadsheet(rows, separator) if quoted else plain(rows))) == pairs


def test_semicolons_in_most_sentences_do_not_pass_for_the_separator(read):
    pairs = [("a; b", "c; d"), ("e; f", "g; h")]
    assert as_list(read(spreadsheet([("source", "target"), *pairs], ","))) == pairs


def test_an_open_quotation_does_not_swallow_the_next_rows(read):
    pairs = [("a", '"It began'), ("b", "and went on"), ("c", 'and ended."')]
    assert as_list(read(plain(pairs))) == pairs


def test_a_line_break_in_a_cell_is_a_space(read):
    assert as_list(read(spreadsheet([("a\nb", "c"), ("d", "e")], ","))) == [("a b", "c"), ("d", "e")]


def test_a_first_pair_that_names_a_language_is_no_header(read):
    pairs = [("中文", "Chinese"), *PAIRS]
    assert as_list(read(plain(pairs))) == pairs


def test_the_asked_direction_wins_over_the_column_order(read):
    backwards = [pair[::-1] for pair in PAIRS]
    assert as_list(read(plain(PAIRS), source="en", target="zh")) == backwards
    assert as_list(read(plain([("zh", "en"), *PAIRS]), target="Chinese")) == backwards
    assert as_list(read(plain(PAIRS), columns="2,1")) == backwards
    assert as_list(read(plain([("Left", "Right"), *PAIRS]), columns="right,left")) == backwards


def test_half_pairs_are_reported_and_shift_nothing(read, caplog):
    assert as_list(read("a\tA\n\tB\nc\t\nd\tD\n")) == [("a", "A"), ("d", "D")]
    assert "2 pairs" in caplog.text
    assert "lines 2, 3" in caplog.text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no pairs"),
        ("one column\nonly\n", {}, "no pairs"),
        ("a,A\nb,well, B\nc,C\n", {}, "line 2: 3 cells"),
        ('a,A\nb,"never closed\nc,C\n', {}, "line 2"),
        ("a\tA\n", {"columns": "1,3"}, "--columns"),
        ("a\tA\n", {"encoding": "klingon"}, "Unknown encoding"),
        ("{nope\n", {"name": "a.jsonl"}, "line 1"),
        ("not a zip", {"name": "a.xlsx"}, "not an xlsx"),
    ],
)
def test_an_unclear_file_gets_a_message_with_the_cause(read, content, options, message):
    with pytest.raises(ZhuyiError, match=message):
        read(content, **options)


def test_two_files_keep_their_tabs_and_name_their_languages(tmp_path):
    (tmp_path / "a.de").write_text("eins\tzwei\n\ndrei\n\n\n")
    (tmp_path / "a.en").write_text("one two\n\nthree")
    pairs = read_pairs([tmp_path / "a.de", tmp_path / "a.en"])
    assert as_list(pairs) == [("eins\tzwei", "one two"), ("drei", "three")]
    assert (pairs.source_language, pairs.target_language) == ("de", "en")
