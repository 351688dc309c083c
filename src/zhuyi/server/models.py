"""The models that a server was started with. A request chooses among them by language, never by name or path."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zhuyi.classifier import Classifier
from zhuyi.errors import ZhuyiError
from zhuyi.explaining.trace import short_name
from zhuyi.memory.glossary import Glossary
from zhuyi.memory.saving import save_entry
from zhuyi.memory.store import Memory
from zhuyi.text.chinese_scripts import find_script_conversion
from zhuyi.text.language_codes import get_display_name, is_same_language, match_language, short_code
from zhuyi.text.languages import unspaced_language
from zhuyi.translator import Translator

UNNAMED = "auto"
TRADITIONAL_CHINESE = "zh-Hant"
_STORES: dict[str, type[Glossary] | type[Memory]] = {"glossary": Glossary, "memory": Memory}


class Route(NamedTuple):
    source: str
    target: str


class Models:
    """The glossary and the memory belong to one direction, `home`: the one named, or else a default."""

    def __init__(
        self, opened: Sequence[Translator | Classifier], source: str | None, target: str | None, options: dict[str, Any]
    ) -> None:
        self.names = [short_name(each.name) for each in opened]
        classifiers = [each for each in opened if isinstance(each, Classifier)]
        if len(classifiers) > 1:
            raise ZhuyiError("A server takes one classifier. Start another on another port.")
        self._classifier = classifiers[0] if classifiers else None
        self.files: dict[str, Path] = {name: options.pop(name) for name in _STORES if name in options}
        self._unsaved = {name: kind() for name, kind in _STORES.items()}
        self._options = options
        self._translators: dict[str, dict[str, Translator]] = {}
        self._default_routes: list[Route] = []
        for translator in (each for each in opened if isinstance(each, Translator)):
            self._add_routes(translator, source, target)
        for targets in self._translators.values():
            if (simplified := match_language("zh", targets)) and find_script_conversion(TRADITIONAL_CHINESE, targets):
                targets[TRADITIONAL_CHINESE] = targets[simplified]
        self.home = self._choose_home(source, target) if self._translators else None
        if self.files and self._translators:
            self._require_home()

    def _add_routes(self, translator: Translator, source: str | None, target: str | None) -> None:
        config = translator.model.config
        tokenizer = translator.tokenizer
        pairs = tokenizer.language_pairs()
        default_pair = tokenizer.get_default_pair()
        is_fine_tuned = config.source and config.target and (config.source, config.target) != tokenizer.languages
        if is_fine_tuned or not pairs:
            default_pair = (config.source or source or UNNAMED, config.target or target or UNNAMED)
            pairs = [default_pair]
        for route_source, route_target in pairs:
            self._translators.setdefault(route_source, {}).setdefault(route_target, translator)
        if default_pair:
            self._default_routes.append(Route(*default_pair))

    def _choose_home(self, source: str | None, target: str | None) -> Route | None:
        """Return None if several directions match and none is a model's default."""
        if source and target:
            return self.route(source, target, [])
        routes = self._find_routes(source or UNNAMED, target)
        if not routes:
            raise ZhuyiError(f"No model translates from {source or 'any language'} into {target or 'any language'}.")
        for default_route in self._default_routes:
            if matches := [route for route in routes if route.source == default_route.source]:
                return matches[0]
        return routes[0] if len(routes) == 1 else None

    def _require_home(self) -> Route:
        if not self._translators:
            raise ZhuyiError("This server has no translator.")
        if self.home is None:
            raise ZhuyiError("A glossary or memory needs a direction. Start the server with --source and --target.")
        return self.home

    def _find_routes(self, source: str, target: str | None) -> list[Route]:
        """Return the routes that match `source`: each with its closest target, or its default if `target` is None."""
        routes = []
        for route_source, targets in self._translators.items():
            if UNNAMED not in (source, route_source) and not is_same_language(route_source, source):
                continue
            if not target:
                routes += self._prefer_default([Route(route_source, code) for code in targets])
            elif code := match_language(target, targets):
                routes.append(Route(route_source, code))
            elif UNNAMED in targets:
                routes.append(Route(route_source, UNNAMED))
        return routes

    def _prefer_default(self, routes: list[Route]) -> list[Route]:
        """Reduce `routes` to the first default among them, if there is one."""
        return [route for route in self._default_routes if route in routes][:1] or routes

    @property
    def translates(self) -> bool:
        return bool(self._translators)

    @property
    def classifies(self) -> bool:
        return self._classifier is not None

    @property
    def classifier(self) -> Classifier:
        if self._classifier is None:
            raise ZhuyiError("This server has no classifier. Start it with -m FOLDER or --lexicon FILE.")
        return self._classifier

    def warm_up(self) -> None:
        """Load the kernels and the files now, so that no request waits for them and a bad file stops the start."""
        routes = {
            translator: Route(source, target)
            for source, each in self._translators.items()
            for target, translator in each.items()
        }
        for route in filter(None, (*routes.values(), self.home)):
            translator, options = self.translator(route)
            translator.engine.expect_much_work()
            translator.translate("Hello 你好", **options)

    def languages(self) -> list[dict[str, Any]]:
        codes = dict.fromkeys(code for source, targets in self._translators.items() for code in (source, *targets))
        return [
            {"code": code, "name": get_display_name(code), "targets": list(self._translators.get(code, ()))}
            for code in codes
        ]

    def route(self, source: str, target: str | None, texts: Sequence[str]) -> Route:
        """For a source of "auto", the script decides, or there must be only one language that it can be."""
        routes = self._find_routes(source, target)
        if len(routes) > 1:
            script = unspaced_language(texts) if source == UNNAMED else source
            best = script and match_language(script, [route.source for route in routes])
            spaced = [route for route in routes if short_code(route.source) not in ("zh", "ja")]
            routes = [route for route in routes if route.source == best] or spaced
        if not routes:
            raise ZhuyiError(f"'{source:.20}' to '{target or '':.20}' is not supported. See /languages.")
        if len(routes) > 1:
            side = "source" if len({route.source for route in routes}) > 1 else "target"
            raise ZhuyiError(f"Name the {side} language. See /languages.")
        return routes[0]

    def translator(self, route: Route) -> tuple[Translator, dict[str, Any]]:
        """With the options to call it with."""
        options = self._options | {side: code for side, code in route._asdict().items() if code != UNNAMED}
        if route == self.home:
            options |= self._unsaved | {name: path for name, path in self.files.items() if path.exists()}
        return self._translators[route.source][route.target], options

    def add(self, store: str, source: str, target: str) -> str | None:
        """Gives the name of the file that the entry was saved in, if there is one."""
        home = self._require_home()
        _STORES[store]({source: target})  # Refuses what is no entry.
        if store not in self.files:
            self._unsaved[store][source] = target
            return None
        options = self.translator(home)[1]
        reading = (options.get("source"), options.get("target"), options.get("encoding"))
        save_entry(_STORES[store], self.files[store], source, target, reading)
        return self.files[store].name
