import pytest

from zhuyi.text.chinese_scripts import find_script_conversion
from zhuyi.text.languages import detect_chinese_or_english


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["你好吗？"], "zh"),
        (["Hello"], "en"),
        (["KEEP THE DOOR CLOSED"], "en"),
        (["The word 注意 means attention."], "en"),
        (["请运行 pip install requests"], "zh"),
        (["打开 Visual Studio Code Insiders"], "zh"),
        (["见 https://example.org/a/long/path/to/the/page"], "zh"),
        (["Chapter one", "", "很久以前，山里有一座庙。"], "zh"),
        (["北京", "Beijing is the capital of China."], "en"),
        (["", "12", "😀"], None),
    ],
)
def test_detect_chinese_or_english(texts, expected):
    assert detect_chinese_or_english(texts) == expected


@pytest.mark.parametrize(
    ("target", "model_targets", "expected"),
    [
        ("zh-Hant", ["zh"], ("s", "tw")),
        ("zh_TW", ["zho"], ("s", "tw")),
        ("zh-HK", ["zh"], ("s", "hk")),
        ("zh-CN", ["zh-Hant"], ("tw", "s")),
        ("zh-Hant", ["zho_Hans", "zho_Hant"], None),
        ("zh-CN", ["zh"], None),
        ("zh", ["zh-TW"], None),
        ("de-CH", ["de"], None),
        (None, ["zh"], None),
    ],
)
def test_script_is_converted_only_if_model_lacks_it(target, model_targets, expected):
    assert find_script_conversion(target, model_targets) == expected
