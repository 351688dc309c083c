import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhuyi.errors import ZhuyiError
from zhuyi.text.reading import LONGEST_LINE, file_lines, stream_lines


class Trickle(io.BytesIO):
    def __init__(self, content, size):
        super().__init__(content)
        self.size = size

    def read1(self, _):
        return super().read1(self.size)


@given(
    lines=st.lists(st.text("a好 \t\r\u2028\x85\f😀").map(lambda line: line.rstrip("\r"))),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    chunk=st.integers(1, 9),
)
def test_lines_come_back_however_the_bytes_arrive(lines, ending, encoding, chunk):
    content = "".join(line + ending for line in lines).encode(encoding)
    assert [line for group in stream_lines(Trickle(content, chunk), "pipe") for line in group] == lines


def test_the_last_line_needs_no_ending():
    assert list(stream_lines(io.BytesIO(b"a\n\nb"), "pipe")) == [["a", ""], ["b"]]


@pytest.mark.parametrize("encoding", ["gb18030", "big5"])
def test_a_legacy_encoding_is_named_not_guessed(tmp_path, encoding):
    path = tmp_path / "text.txt"
    path.write_bytes("hello\n你好嗎？\n".encode(encoding))
    with pytest.raises(ZhuyiError, match=r"text\.txt, line 2.*--encoding"):
        list(file_lines(path))
    assert list(file_lines(path, encoding.upper())) == ["hello", "你好嗎？"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"ok\n" + b"x" * (LONGEST_LINE + 1), "line 2: longer than"),
        ("a.txt", "ok".encode("utf-16-le"), "NUL"),
        ("a.txt.gz", gzip.compress(b"ok\n" * 99)[:-9], "gzip"),
    ],
    ids=["endless line", "UTF-16 without a mark", "cut gzip"],
)
def test_what_is_not_text_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ZhuyiError, match=message):
        list(file_lines(tmp_path / name))
