"""Train the bundled recurrent model, and store it in the package with 8-bit weights.

    python recipes/recurrent.py TATOEBA

TATOEBA is a folder with train.tsv and dev.tsv; src/zhuyi/bundled/README.md describes them.
"""

import argparse
import random
import re
from collections.abc import Callable
from pathlib import Path

import zhuyi
from zhuyi.models.folder import save_model
from zhuyi.text.languages import fold_chinese
from zhuyi.text.pairs import read_pairs

NAME = "zh-en-rnn"
SETTINGS = {"arch": "rnn", "epochs": 4, "dropout": 0.15, "batch_tokens": 2048, "weight_decay": 0.1}
PACKAGE = Path(__file__).parents[1] / "src" / "zhuyi" / "bundled"

NAMES = "汤姆 Tom 玛丽 Mary 约翰 John 波士顿 Boston 东京 Tokyo 伦敦 London 日本 Japan 中国 China 澳大利亚 Australia"
NOUNS = """
法语 French 英语 English 咖啡 coffee 牛奶 milk 音乐 music 网球 tennis 钢琴 piano 字典 dictionary 电脑 computer
自行车 bicycle 房间 room 钥匙 key 医院 hospital 图书馆 library 公园 park 车站 station 会议 meeting 计划 plan
问题 problem 照片 picture 窗户 window 苹果 apple 帽子 hat 盒子 box 礼物 present 报告 report 电影 movie
文件 file 地址 address 密码 password 网站 website 学校 school 办公室 office 桌子 table 啤酒 beer 蛋糕 cake
"""
NUMERALS = "两 two 三 three 四 four 五 five 六 six 七 seven 八 eight 十 ten 二十 twenty 三十 thirty 五十 fifty"
Pair = tuple[str, str]


def word_patterns(words: str, chinese_form: str = "{}") -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
    listed = words.split()
    return [
        (re.compile(chinese_form.format(chinese)), re.compile(rf"\b{english}\b(?!-)"))
        for chinese, english in zip(listed[::2], listed[1::2], strict=True)
    ]


THINGS = word_patterns(NAMES + NOUNS)
AMOUNTS = word_patterns(NUMERALS, "(?<![零一二三四五六七八九十百千万第]){}(?![一二三四五六七八九十百千万点])")


def replaced(pair: Pair, patterns: list[tuple[re.Pattern[str], re.Pattern[str]]], new: Callable[[], str]) -> Pair:
    """The pair with `new()` for each word that occurs exactly once on both sides."""
    source, target = pair
    for chinese, english in patterns:
        if len(chinese.findall(source)) == 1 == len(english.findall(target)):
            text = new()
            source, target = chinese.sub(text, source), english.sub(text, target)
    return source, target


def amounts_in(pair: Pair) -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
    in_digits = [re.compile(rf"(?<![\dX.,:]){number}(?![.,:]?\d|th)") for number in re.findall(r"\d{2,}", pair[0])]
    return AMOUNTS + [(pattern, pattern) for pattern in in_digits]


def copying_lessons(pairs: list[Pair], rng: random.Random) -> list[Pair]:
    """Variants that teach the model to carry digits and stand-ins (X1, X2, ...) to their place."""

    def with_stand_ins(pair: Pair) -> Pair:
        numbers = iter(
            [*rng.sample(range(1, 4), 3), *range(4, 99)] if rng.random() < 0.7 else rng.sample(range(1, 10), 9)
        )
        lesson = replaced(pair, amounts_in(pair) + THINGS, lambda: f"X{next(numbers)}")
        # Some people type spaces around Latin letters in Chinese, and some do not.
        return (re.sub(r"X\d", r" \g<0> ", lesson[0]).strip(), lesson[1]) if rng.random() < 0.2 else lesson

    def with_digits(pair: Pair) -> Pair:
        return replaced(pair, amounts_in(pair), lambda: str(rng.randrange(2, 10 ** rng.choice([1, 2, 2, 3, 4]))))

    stand_ins = [lesson for pair in pairs if (lesson := with_stand_ins(pair)) != pair]
    digits = [lesson for pair in pairs if (lesson := with_digits(pair)) != pair]
    # Sentences with several stand-ins are rare and teach the most.
    stand_ins.sort(key=lambda lesson: rng.random() * lesson[0].count("X") ** 2)
    return stand_ins[-3500:] + rng.sample(digits, min(len(digits), 1200))


def training_pairs(path: Path) -> list[Pair]:
    rng, read = random.Random(1), read_pairs(path, "zh", "en")
    pairs = [(fold_chinese(source), target) for source, target in zip(read.sources, read.targets, strict=True)]
    pairs += copying_lessons(pairs, rng)
    # People often type a sentence without its last mark, which the corpus hardly ever does.
    return [(source.rstrip("。?!") if rng.random() < 0.06 else source, target) for source, target in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tatoeba", type=Path)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the float32 model goes")
    arguments = parser.parse_args()
    pairs, dev = training_pairs(arguments.tatoeba / "train.tsv"), arguments.tatoeba / "dev.tsv"
    folder = arguments.runs / NAME
    translator = zhuyi.train(pairs, folder, dev=dev, source="zh", target="en", **SETTINGS)
    save_model(translator.model, PACKAGE / NAME, int8=True)


if __name__ == "__main__":
    main()
