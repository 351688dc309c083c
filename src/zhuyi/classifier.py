"""What `zhuyi.load` gives for a classifier."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TypedDict, overload

from zhuyi.classifying.lexicon import Lexicon, Lexicons, merged, polarities, read_lexicons
from zhuyi.classifying.model import ClassifierModel
from zhuyi.classifying.verdicts import Classification, verdict
from zhuyi.classifying.weighing import Weigher
from zhuyi.errors import ZhuyiError
from zhuyi.explaining.classifiers import trace_classification
from zhuyi.explaining.explanation import Explanation
from zhuyi.text.labelled import read_labelled
from zhuyi.text.pairs import Data
from zhuyi.text.reading import checked_texts

_TEXTS_AT_ONCE = 2000


class Accuracy(TypedDict):
    accuracy: float
    """From 0 to 1."""
    f1: float
    """The mean over the labels."""


class Classifier:
    """A trained model, a lexicon, or a model with a lexicon's edits.

    A `lexicon` is a mapping of words to scores or labels, a file of them, "LABEL=FILE" for a list of words,
    or a list of these. A file is read again whenever it has changed. One given to a method replaces this one.
    """

    def __init__(
        self,
        model: ClassifierModel | None = None,
        name: str = "lexicon",
        *,
        lexicon: Lexicons = None,
        encoding: str | None = None,
    ) -> None:
        self.model, self.name, self.lexicon, self.encoding = model, name, lexicon, encoding
        self._last: tuple[list[Lexicon], Weigher] | None = None
        self._weigher(None)

    @property
    def labels(self) -> list[str]:
        return self._weigher(None).labels

    def __repr__(self) -> str:
        return f"<Classifier {self.name}: {', '.join(self.labels)}>"

    @overload
    def classify(self, text: str, *, lexicon: Lexicons = None) -> Classification: ...  # type: ignore[overload-overlap]
    @overload
    def classify(self, text: Iterable[str], *, lexicon: Lexicons = None) -> list[Classification]: ...
    def classify(self, text: str | Iterable[str], *, lexicon: Lexicons = None) -> Classification | list[Classification]:
        """The label of a text, or of each of several, with its confidence and the words that decided it."""
        weigher, texts, found = self._weigher(lexicon), checked_texts(text), []
        while some := list(islice(texts, _TEXTS_AT_ONCE)):
            found += [verdict(*each, weigher.labels) for each in zip(some, weigher(some), strict=True)]
        return found[0] if isinstance(text, str) else found

    def evaluate(
        self, data: Data, *, lexicon: Lexicons = None, columns: str | None = None, encoding: str | None = None
    ) -> Accuracy:
        """On a table of texts and labels, or a list of (text, label) pairs."""
        texts, labels = read_labelled(data, columns, encoding or self.encoding)
        own = _matched(sorted(set(labels)), self._weigher(lexicon).labels)
        wanted, found = [own[label] for label in labels], [each.label for each in self.classify(texts, lexicon=lexicon)]
        right = Counter(label for label, guess in zip(wanted, found, strict=True) if label == guess)
        mentions = Counter(wanted + found)
        return Accuracy(
            accuracy=right.total() / len(wanted),
            f1=sum(2 * right[label] / count for label, count in mentions.items()) / len(mentions),
        )

    def explain(self, text: str, *, lexicon: Lexicons = None, lang: str = "en") -> Explanation:
        """Every unit's key, weight and value behind the label of `text`. `lang`, en or zh, is that of the page."""
        return Explanation(trace_classification(self._weigher(lexicon), next(checked_texts(text)), self.name), lang)

    def _weigher(self, lexicon: Lexicons) -> Weigher:
        lexicons, last = read_lexicons(self.lexicon if lexicon is None else lexicon, self.encoding), self._last
        if not (self.model or lexicons):
            raise ZhuyiError("Classifying needs a trained model (-m), a lexicon (--lexicon), or both.")
        if last is None or last[0] != lexicons:
            last = self._last = lexicons, Weigher(self.model, merged(lexicons))
        return last[1]


def _matched(given: list[str], own: list[str]) -> dict[str, str]:
    """The classifier's name for each of a test set's labels: positive for Positive, pos or 1."""
    by_name = {label.casefold(): label for label in own}
    if any(label.casefold() in by_name for label in given):
        return {label: by_name.get(label.casefold(), label) for label in given}
    theirs, ours = polarities(given), polarities(own)
    if theirs is None or ours is None or not set(theirs) <= set(ours):
        raise ZhuyiError(
            f"The data's labels ({', '.join(given[:20])}) are not the classifier's ({', '.join(own[:20])})."
        )
    return {label: own[ours.tolist().index(pole)] for label, pole in zip(given, theirs, strict=True)}
