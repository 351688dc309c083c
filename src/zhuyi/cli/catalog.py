"""`zhuyi models`."""

import json

from zhuyi.cli.options import Json
from zhuyi.errors import ZhuyiError

_HEADER = ("MODEL", "SIZE", "LICENCE", "DOWNLOADED", "FLORES BLEU")


def models(*, source: str | None = None, target: str | None = None, as_json: Json = False) -> None:
    """List the known translation models: size, licence, whether downloaded, and published FLORES BLEU.

    Args:
        source: List only models that translate from this language.
        target: List only models that translate into this language.
        as_json: Print one JSON object for each model.
    """
    from zhuyi.catalog import complete_pair, find_best_model, format_size, list_models

    known_models = list_models(source=source, target=target)
    if not known_models:
        raise ZhuyiError(
            f"No known model translates from {source or 'any language'} into {target or 'any language'}. "
            "-m also takes any Marian, T5 or M2M100 model by its Hugging Face id."
        )
    best_model = find_best_model(*complete_pair(source, target))
    rows = [_HEADER]
    for model in known_models:
        scores = {"-".join(pair): bleu for pair, bleu in model.select_scores(source, target).items()}
        if as_json:
            fields = {
                "name": model.name,
                "size_bytes": model.size_bytes,
                "license": model.license,
                "is_bundled": model.is_bundled,
                "is_downloaded": model.is_downloaded,
                "is_best": model is best_model,
                "flores_bleu": scores,
            }
            print(json.dumps(fields))
        else:
            name = f"{model.name} (best)" if model is best_model else model.name
            status = "bundled" if model.is_bundled else "yes" if model.is_downloaded else "no"
            formatted_scores = ", ".join(f"{pair} {bleu}" for pair, bleu in scores.items())
            rows.append((name, format_size(model.size_bytes), model.license, status, formatted_scores))
    if not as_json:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
