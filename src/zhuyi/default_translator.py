"""What `zhuyi.load()` returns when no model and no language is named."""

from collections.abc import Callable, Iterable
from functools import cache

from zhuyi.catalog import DEFAULT_MODEL, select_bundled_model
from zhuyi.text.languages import detect_chinese_or_english
from zhuyi.translator import Language, Translator


class DefaultTranslator(Translator):
    """The bundled zh-en, which passes a call to en-zh if the call's languages or its texts are the other way round.

    `load_bundled` loads a bundled model by name. Both directions use this object's glossary and memory.
    """

    def __init__(self, load_bundled: Callable[[str], Translator]) -> None:
        forward = load_bundled(DEFAULT_MODEL)
        super().__init__(forward.model, forward.name, approximate=forward.engine.approximate)
        self._load_bundled = cache(load_bundled)

    def _select_translator(self, source: Language, target: Language, texts: Iterable[str] = ()) -> Translator:
        name = select_bundled_model(source if source or target else detect_chinese_or_english(texts), target)
        return self if name == DEFAULT_MODEL else self._load_bundled(name)
