"""Writing Chinese in another script than the one that a model learned."""

from collections.abc import Collection
from typing import NamedTuple

from zhuyi.text.language_codes import match_language, parse_language_tag
from zhuyi.text.languages import load_opencc


class ScriptConversion(NamedTuple):
    """Both fields are OpenCC's names of character standards: s, tw or hk. Only characters change, not wording."""

    model_script: str
    requested_script: str

    def convert_output(self, text: str) -> str:
        return load_opencc(f"{self.model_script}2{self.requested_script}").convert(text)

    def convert_reference(self, text: str) -> str:
        """Return a translation in the requested script as the model would write it."""
        return load_opencc(f"{self.requested_script}2{self.model_script}").convert(text)


def find_script_conversion(target: str | None, model_targets: Collection[str]) -> ScriptConversion | None:
    """Return None unless `target` names a script or region of Chinese whose script none of `model_targets` has."""
    tag = parse_language_tag(target or "")
    if not target or tag.language != "zh" or not (tag.script or tag.region):
        return None
    model_script = _get_opencc_name(match_language(target, model_targets) or "zh")
    requested_script = _get_opencc_name(target)
    if (model_script == "s") == (requested_script == "s"):
        return None
    return ScriptConversion(model_script, requested_script)


def _get_opencc_name(code: str) -> str:
    """Plain zh-Hant gets Taiwan's forms, such as 為 and 裡, as in CLDR."""
    tag = parse_language_tag(code)
    if tag.likely_script != "hant":
        return "s"
    return "hk" if tag.region in ("hk", "mo") else "tw"
