"""Translating a document's runs as plain sentences, and putting their tags back around the right words."""

import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from zhuyi.documents.projection import Sentence, Stretch, attach_affinities
from zhuyi.documents.runs import Event, Group, Node, Part, Run, Wrap, raw_parts
from zhuyi.text.segments import Segmented
from zhuyi.translating.job import Job

_LAYOUT = re.compile(r"[ \t\r\n\f]+")


@dataclass
class _Tag:
    """A wrap or a point, with its place in the run's plain text."""

    node: Node
    start: int
    end: int = 0
    inner: list[_Tag] = field(default_factory=list)


class _Plain:
    """A run without its tags. An atom is written as a tag of our own, which a translation carries through."""

    def __init__(self, run: Run) -> None:
        words = _join_text(run)
        self.mark = next(f"<x{number}-" for number in count() if f"<x{number}-" not in words)
        self.atoms: dict[str, Event] = {}
        self._pieces: list[str] = []
        self._length = 0
        self.tags = self._read(run.nodes)
        self.text, self.translation, self.sentences = "".join(self._pieces), "", list[Sentence]()
        # The white space around a run is layout, and comes back as it was.
        self.before, self.after = words[: len(words) - len(words.lstrip())], words[len(words.rstrip()) :]
        self.before, self.after = self.before * self.text[:1].isspace(), self.after * self.text[-1:].isspace()

    def _read(self, nodes: list[Node]) -> list[_Tag]:
        tags = []
        for node in nodes:
            if isinstance(node, Wrap) or node.kind not in ("text", "atom"):
                tags.append(tag := _Tag(node, self._length))
                tag.inner = self._read(node.children) if isinstance(node, Wrap) else []
                tag.end = self._length
                continue
            if node.kind == "atom":
                self.atoms[text := f"{self.mark}{len(self.atoms)}/>"] = node
            else:
                text = _LAYOUT.sub(" ", node.name)
                text = text.lstrip(" ") if self._pieces and self._pieces[-1].endswith(" ") else text
            self._pieces += [text] * bool(text)
            self._length += len(text)
        return tags

    def take(self, source: Segmented, translations: list[str]) -> None:
        self.translation, places = source.join(translations), (0, 0)
        for segment, translation in zip(source.segments, translations, strict=True):
            places = self.text.index(segment, places[0]), self.translation.index(translation, places[1])
            self.sentences.append(Sentence(segment, translation, *places))
            places = places[0] + len(segment), places[1] + len(translation)

    def cut_sentences(self) -> list[Sentence]:
        """Those inside which a tag starts or ends."""
        edges = sorted(edge for tag in _all(self.tags) for edge in (tag.start, tag.end))
        return [
            each
            for each in self.sentences
            if bisect_right(edges, each.source_start) < bisect_left(edges, each.source_start + len(each.source))
        ]

    def placed(self, tags: list[_Tag], within: Stretch) -> list[tuple[Stretch, _Tag]]:
        """A stretch of the translation for each tag, none overlapping another."""
        found: list[tuple[Stretch, _Tag]] = []
        for tag in sorted(tags, key=lambda tag: tag.start == tag.end):
            wanted = self._answer(tag, within)
            # Another tag may have some of those words. Then this one looks in the gaps on either side.
            after = bisect_right(found, wanted[0], key=lambda each: each[0][1])
            if after < len(found) and found[after][0][0] < wanted[1]:
                gaps = [
                    (found[n - 1][0][1] if n else within[0], found[n][0][0] if n < len(found) else within[1])
                    for n in (after, after + 1)
                ]
                gaps.sort(key=lambda gap: max(gap[0], wanted[0]) - min(gap[1], wanted[1]))
                answers = [self._answer(tag, gap) for gap in gaps]
                wanted = next((each for each in answers if each[0] < each[1]), answers[0])
            insort(found, (wanted, tag), key=lambda each: each[0])
        return found

    def _answer(self, tag: _Tag, within: Stretch) -> Stretch:
        """A point goes after the answer to the word before it."""
        start = tag.start if tag.start < tag.end else tag.start - 1 - self.text.endswith(" ", 0, tag.start)
        first = max(0, bisect_right(self.sentences, start, key=lambda each: each.source_start) - 1)
        answers = [
            answer
            for each in self.sentences[first : bisect_left(self.sentences, tag.end, key=lambda each: each.source_start)]
            if start < (end := each.source_start + len(each.source))
            and (answer := each.answer(start if tag.start < tag.end or tag.end < end else 0, tag.end, within))
        ]
        start, end = (answers[0][0], answers[-1][1]) if answers else (within[0], within[0])
        return (start, end) if tag.start < tag.end else (end, end)


def extract_run_texts(parts: Iterable[Part]) -> Iterator[str]:
    return map(_join_text, _runs(parts))


def render(documents: Sequence[list[Part]], job: Job) -> list[str]:
    plains = {id(run): _Plain(run) for parts in documents for run in _runs(parts)}
    for plain, found in zip(
        plains.values(), job.translate_parts([each.text.strip() for each in plains.values()]), strict=True
    ):
        plain.take(*found)
    attach_affinities(job.engine, job.direction, [each for plain in plains.values() for each in plain.cut_sentences()])

    def written(parts: Iterable[Part]) -> str:
        return "".join(
            part
            if isinstance(part, str)
            else part.finish(written(part.parts))
            if isinstance(part, Group)
            else run_written(part)
            for part in parts
        )

    def run_written(run: Run) -> str:
        plain = plains[id(run)]
        missing, atom = dict(plain.atoms), re.compile(rf"({re.escape(plain.mark)}\d+/>)")

        def words(start: int, end: int) -> str:
            pieces = atom.split(plain.translation[start:end])
            return "".join(
                written(raw_parts([missing.pop(each)])) if each in missing else run.escape(each) for each in pieces
            )

        def tagged(tags: list[_Tag], within: Stretch) -> str:
            out, place = [], within[0]
            for (start, end), tag in plain.placed(tags, within):
                out.append(words(place, start))
                if isinstance(tag.node, Wrap) and tag.node.closing:
                    # With no word left for it, a link keeps its own, so that it is not lost.
                    inside = (
                        tagged(tag.inner, (start, end)) if start < end else " " + written(raw_parts(tag.node.children))
                    )
                    out += [written(raw_parts([tag.node.opening])), inside, written(raw_parts([tag.node.closing]))]
                else:
                    out.append(written(raw_parts([tag.node])))
                place = end
            return "".join(out) + words(place, within[1])

        text = tagged(plain.tags, (0, len(plain.translation)))
        return plain.before + text + written(raw_parts(missing.values())) + plain.after

    return list(map(written, documents))


def _join_text(run: Run) -> str:
    return "".join(event.name for event in _events(run.nodes) if event.kind == "text")


def _events(nodes: Iterable[Node]) -> Iterator[Event]:
    for node in nodes:
        yield from (
            _events([node.opening, *node.children, *filter(None, [node.closing])]) if isinstance(node, Wrap) else [node]
        )


def _all(tags: list[_Tag]) -> Iterator[_Tag]:
    for tag in tags:
        yield from (tag, *_all(tag.inner))


def _runs(parts: Iterable[Part]) -> Iterator[Run]:
    for part in parts:
        if isinstance(part, Group):
            yield from _runs(part.parts)
        elif isinstance(part, Run):
            yield from (part, *_runs(raw_parts(part.nodes)))
