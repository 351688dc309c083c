"""The file names of a model directory, and its JSON files. This module does not import PyTorch."""

import json
from pathlib import Path

from zhuyi.errors import ZhuyiError

CONFIG = "config.json"


def read_json(path: Path) -> dict[str, object]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise ZhuyiError(f"{path} is damaged: it is not a JSON object.") from error
