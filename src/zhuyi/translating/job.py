"""Translating text so that nothing of it is lost.

A sentence goes to the model as it is, if the model can read it. The translation is then checked.
Where it lost a span, the sentence is translated again with that span behind a stand-in, and then
with all of them hidden. What is still missing after that is put in by its place in the source.
A glossary's terms are spans too, which the translation must write another way.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from zhuyi.decoding.batching import search_all
from zhuyi.decoding.engine import Engine, Runner
from zhuyi.decoding.search import Decoder, Hypothesis
from zhuyi.memory.glossary import Glossary
from zhuyi.memory.recall import Example, Recall
from zhuyi.memory.store import Memory, is_same_text
from zhuyi.models.config import SearchOptions
from zhuyi.text.language_codes import short_code
from zhuyi.text.languages import base_language, has_han
from zhuyi.text.loops import without_loops
from zhuyi.text.punctuation import normalize_chinese_punctuation
from zhuyi.text.segments import Segmented, Segmenter, is_one_plain_sentence
from zhuyi.text.spans import Span, SpanFinder
from zhuyi.text.stand_ins import Masked, has_words, with_spans_written
from zhuyi.text.vocabulary import Direction
from zhuyi.translating.matches import Prepared, prepare, respelled
from zhuyi.translating.placing import Unplaced, with_terms_placed
from zhuyi.translating.results import Entry, Pass, Translation, combine

# A translation this much shorter than usual, of a source of at least so many pieces, left some out.
_SHORT_SHARE, _PIECES_TO_JUDGE = 0.5, 12
_PIECES_A_STAND_IN_ADDS = 2
_LEAST_WEIGHT_REPORTED = 0.005


class _Output(NamedTuple):
    text: str
    tokens: list[int]
    score: float
    cut_short: bool


@dataclass
class _Attempt:
    masked: Masked
    matches: list[Prepared]
    outputs: list[_Output] = field(default_factory=list)
    lost: set[Span] = field(default_factory=set)


class Job:
    """Finds up to `n` translations of texts, in one direction and with one set of options.

    Weighing the near matches behind a translation takes another pass, which is made only if the job `reports`.
    """

    def __init__(
        self,
        engine: Engine,
        direction: Direction,
        options: SearchOptions,
        n: int = 1,
        glossary: Glossary | None = None,
        memory: Memory | None = None,
        reports: bool = False,
    ) -> None:
        self.engine, self.model, self.direction, self.options, self.n = engine, engine.model, direction, options, n
        self.glossary, self.memory, self.reports = glossary or None, memory or None, reports
        self._passes: dict[str, list[Pass]] = {}
        self.protects = options.protect and self.model.config.copies_spans
        # Pretrained tokenizers fold full-width marks. A model trained here on ASCII marks alone keeps that style.
        self._normalizes_punctuation = (
            self.protects
            and short_code(direction.target or "") == "zh"
            and bool(self.model.config.family or self.model.can_write("，"))
        )
        self.find_spans = SpanFinder(direction.source, direction.target, self.model.lacks)
        self._spans, self._encoded = cache(self._find_spans), dict[str, list[int]]()
        self._matches = cache(lambda text: memory.matches(text) if memory else [])
        self._prepared = cache(
            lambda match, hides: prepare(self.model, direction, match, self._protected(match.source), hides)
        )
        self.segmenter = Segmenter(
            base_language(direction.source or "en"),
            self.model.config.longest_source,
            size=self._size,
            atoms=lambda text: [(span.start, span.end) for span in self._spans(text)],
            is_known=lambda text: self._stored(text) is not None,
        )

    def passes(self, text: str) -> list[Pass]:
        """The passes behind the best translation of a text that this job has translated."""
        return self._passes_of(self.segmenter.split(text))

    def translate(self, texts: Iterable[str]) -> list[list[Translation]]:
        return self._translate(self._split(texts))

    def translate_parts(self, texts: Iterable[str]) -> list[tuple[Segmented, list[str]]]:
        """Each text's sentences, and the best translation of each."""
        split = self._split(texts)
        found = self._sentences(dict.fromkeys(part for text in split for part in text.segments))
        return [(text, [found[part][0].text for part in text.segments]) for text in split]

    def forget(self) -> None:
        """Let go of what was kept about the texts so far."""
        self._passes.clear()
        self._encoded.clear()
        for each in (self._spans, self._matches, self._prepared):
            each.cache_clear()

    def _split(self, texts: Iterable[str]) -> list[Segmented]:
        texts = list(texts)
        likely = list(filter(is_one_plain_sentence, texts))  # Many are encoded much faster than one by one.
        self._encoded.update(zip(likely, self.model.encode_sources(likely), strict=True))
        return list(map(self.segmenter.split, texts))

    def _pieces(self, text: str) -> list[int]:
        if text not in self._encoded:
            (self._encoded[text],) = self.model.encode_sources([text])
        return self._encoded[text]

    def _passes_of(self, text: Segmented) -> list[Pass]:
        return [each for part in text.segments for each in self._passes.get(part, [])]

    def _translate(self, texts: Sequence[Segmented]) -> list[list[Translation]]:
        found = self._sentences(dict.fromkeys(part for text in texts for part in text.segments))
        return [combine(text, [found[part] for part in text.segments], self.n) for text in texts]

    def _sentences(self, sentences: Iterable[str]) -> dict[str, list[Translation]]:
        found: dict[str, list[Translation]] = {}
        attempts = []
        for sentence in sentences:
            spans = self._spans(sentence)
            if stored := self._stored(sentence):
                found[sentence] = [Translation(stored.target, 0.0, (stored,))]
            elif (self.protects or spans) and not self._has_source_words(sentence, spans):
                found[sentence] = [Translation(with_spans_written(sentence, spans), 0.0, self._terms(sentence))]
            else:
                attempts.append(self._attempt(sentence))

        first_attempts = {attempt.masked.source: attempt for attempt in attempts}
        halved: dict[str, Segmented] = {}
        for is_a_retry in (False, True, True):
            self._search(attempts)
            failed = [first_attempts[each.masked.source] for each in attempts if each.lost and is_a_retry]
            retries, placed = [], self._placed(failed)
            for attempt in attempts:
                sentence, shown = attempt.masked.source, attempt.masked.shown
                is_cut_short = self.protects and attempt.outputs[0].cut_short
                if is_cut_short and len((halves := self.segmenter.halve(sentence)).segments) > 1:
                    halved[sentence] = halves
                elif sentence in placed:
                    found[sentence] = self._finish(placed[sentence])
                elif attempt.lost and shown:
                    hides_all = is_a_retry or not attempt.lost.intersection(shown)
                    retries.append(self._attempt(sentence, self._spans(sentence) if hides_all else attempt.lost))
                else:
                    found[sentence] = self._finish(attempt)
            attempts = retries
        if halved:
            found |= zip(halved, self._translate(list(halved.values())), strict=True)
            self._passes |= {sentence: self._passes_of(halves) for sentence, halves in halved.items()}
        return found

    def _has_source_words(self, sentence: str, spans: Sequence[Span]) -> bool:
        """Return False if `sentence` is only spans, or is a Latin-script line in a Chinese text."""
        if self.protects and short_code(self.direction.source or "") == "zh" and not has_han(sentence):
            return False
        return has_words(sentence, spans)

    def _protected(self, text: str) -> list[Span]:
        return self.find_spans(text) if self.protects else []

    def _find_spans(self, text: str) -> list[Span]:
        if not self.glossary:
            return self._protected(text)
        spans = self.glossary.spans(text, self._protected(text))
        return [span._replace(shown=self._shown(span)) if span.term else span for span in spans]

    def _shown(self, term: Span) -> str | None:
        """A pretrained model copies a word of the target language and fits the sentence to it. Ours do not."""
        copies = self.model.config.family and all(map(self.model.can_write, term.written))
        shown = term.written if copies else term.shown or ""
        return None if any(map(self.model.lacks, shown)) else shown

    def _terms(self, sentence: str) -> tuple[Entry, ...]:
        if self.glossary is None:
            return ()
        return tuple(Entry("term", span.term, span.written) for span in self._spans(sentence) if span.term)

    def _stored(self, text: str) -> Entry | None:
        if not self.memory or not text.strip():
            return None
        if target := self.memory.get(text):
            return Entry("exact", text.strip(), target)
        near = [] if text.isascii() else self._matches(text.strip())
        return next((Entry("exact", *each[:2]) for each in near[:1] if is_same_text(each.source, text)), None)

    def _size(self, text: str) -> int:
        """The most pieces that any attempt at `text` gives the model to read."""
        if not (spans := self._spans(text := text.strip())):
            return len(self._pieces(text))
        masked = Masked(text, spans, self.direction.target)
        return len(self._pieces(masked.text)) + _PIECES_A_STAND_IN_ADDS * len(masked.shown)

    def _attempt(self, sentence: str, hidden: Iterable[Span] = ()) -> _Attempt:
        masked = Masked(sentence, self._spans(sentence), self.direction.target, set(hidden))
        if self.memory is None:
            return _Attempt(masked, [])
        matches = [self._prepared(match, bool(hidden) and not masked.shown) for match in self._matches(sentence)]
        return _Attempt(masked, list(filter(None, matches)))

    def _recall(self, runner: Runner, attempts: Sequence[_Attempt]) -> Recall:
        neighbours = [[(each.example, each.match.similarity) for each in attempt.matches] for attempt in attempts]
        return Recall(runner, self.model.tokenizer.marks, neighbours)

    def _search(self, attempts: list[_Attempt]) -> None:
        def steering(runner: Runner, batch: list[int]) -> Decoder:
            return self._recall(runner, [group[index] for index in batch])

        # Apart, so that a sentence with no near match is translated just as without a memory.
        for has_matches in sorted({bool(attempt.matches) for attempt in attempts}):
            group = [attempt for attempt in attempts if bool(attempt.matches) == has_matches]
            found = search_all(
                self.engine,
                [[*self.direction.source_prefix, *self._pieces(attempt.masked.text)] for attempt in group],
                self.options,
                self.direction.target_prefix,
                only_the_best=self.n == 1,
                steering=steering if has_matches else None,
            )
            firsts = self.model.tokenizer.decode([hypotheses[0].tokens for hypotheses in found])
            for attempt, hypotheses, first in zip(group, found, firsts, strict=True):
                self._keep_soundest(attempt, hypotheses, first)

    def _keep_soundest(self, attempt: _Attempt, hypotheses: list[Hypothesis], first_text: str) -> None:
        """The outputs that lose the fewest spans, those with no loop if there are any, and what the first loses."""
        masked, pieces = attempt.masked, len(self._pieces(attempt.masked.text))
        shortest = _SHORT_SHARE * self.model.config.length_ratio * pieces if pieces >= _PIECES_TO_JUDGE else 0
        by_faults: dict[tuple[int, bool], tuple[list[_Output], set[Span]]] = {}
        for tokens, score in hypotheses:
            decoded = self.model.tokenizer.decode([tokens])[0] if by_faults else first_text
            written = " ".join(decoded.strip().splitlines())
            written = self._apply_orthography(respelled(written, attempt.matches) if attempt.matches else written)
            text = without_loops(written, masked.text) if self.protects else written
            lost = masked.lost(text)
            outputs, _ = by_faults.setdefault((len(lost), text != written), ([], lost))
            outputs.append(_Output(text, tokens, score, len(tokens) < shortest))
            if self.n == 1 and (0, False) in by_faults:
                break
        attempt.outputs, attempt.lost = by_faults[min(by_faults)]

    def _apply_orthography(self, output: str) -> str:
        """Convert the model's own words to the target's punctuation and script. Hidden spans are restored later."""
        if self._normalizes_punctuation:
            output = normalize_chinese_punctuation(output)
        conversion = self.direction.script_conversion
        return conversion.convert_output(output) if conversion else output

    def _placed(self, firsts: list[_Attempt]) -> dict[str, _Attempt]:
        """First attempts that lack only terms, with those put in. It is for when stand-ins went wrong too."""
        firsts = [
            each for each in firsts if each.lost and all(span.term and span in each.masked.shown for span in each.lost)
        ]
        unplaced = [
            Unplaced(each.masked.text, each.outputs[0].text, each.masked.as_shown(each.lost)) for each in firsts
        ]
        return {
            first.masked.source: _Attempt(first.masked, first.matches, [first.outputs[0]._replace(text=text)])
            for first, text in zip(firsts, with_terms_placed(self.engine, self.direction, unplaced), strict=True)
            if text and not first.masked.lost(text)
        }

    def _finish(self, attempt: _Attempt) -> list[Translation]:
        masked, found = attempt.masked, dict[str, Translation]()
        for output in attempt.outputs:
            # Different pieces can spell the same text. The better score stands.
            if len(found) < self.n and (text := masked.restore(output.text)) and text not in found:
                found[text] = Translation(
                    text, output.score, self._terms(masked.source) + self._weighed(attempt, output)
                )
        translations = list(found.values()) or [Translation(masked.source, attempt.outputs[0].score)]
        self._passes[masked.source] = [Pass(masked.text, attempt.outputs[0].tokens, translations[0].entries)]
        return translations

    def _weighed(self, attempt: _Attempt, output: _Output) -> tuple[Entry, ...]:
        if not (self.reports and attempt.matches):
            return ()
        source, target = self.direction.source_prefix, self.direction.target_prefix
        written = Example((*source, *self._pieces(attempt.masked.text)), (*target, *output.tokens))
        with self.engine.lock:
            (shares,) = self._recall(self.engine.runner(0), [attempt]).shares([written])
        entries = [
            Entry("near", *each.match[:2], sum(column) / len(column), each.match.similarity, tuple(column))
            for each, column in zip(attempt.matches, shares[len(target) :].T.tolist(), strict=True)
        ]
        return tuple(
            sorted((each for each in entries if each.weight >= _LEAST_WEIGHT_REPORTED), key=lambda each: -each.weight)
        )
