"""The syntax of Hugging Face model names: OWNER/NAME, optionally followed by @REVISION."""

import re
from pathlib import Path

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@.+)?", re.ASCII)

# Models from before the Hub had owners, which people still call by their short names.
_OWNERS = {
    r"t5-(small|base|large|3b|11b)": "google-t5",
    r"gpt2(-medium|-large|-xl)?": "openai-community",
    r"bert-(base|large)-(multilingual-)?(cased|uncased|chinese)": "google-bert",
    r"distilgpt2|distilbert-base-(un)?cased": "distilbert",
    r"(xlm-)?roberta-(base|large)": "FacebookAI",
}


def split_revision(hub_name: str) -> tuple[str, str | None]:
    repository, _, revision = hub_name.partition("@")
    return repository, revision or None


def full_id(name: str) -> str:
    """Prefix a well-known short name, such as t5-small, with its owner."""
    repository, _ = split_revision(name)
    owners = [owner for pattern, owner in _OWNERS.items() if re.fullmatch(pattern, repository)]
    return f"{owners[0]}/{name}" if owners and not Path(name).is_dir() else name


def is_hub_name(name: str) -> bool:
    """A path into an existing directory is not one, so that a mistyped path is never sent to the Hub."""
    hub_name = full_id(name)
    return bool(_HUB_NAME.fullmatch(hub_name)) and not Path(hub_name.partition("/")[0]).exists()
