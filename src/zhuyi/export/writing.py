"""Exporting into a folder that appears only once it is whole."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from zhuyi.errors import ZhuyiError, needs_extra
from zhuyi.models.folder import CONFIG, WEIGHTS, serialize
from zhuyi.models.model import Model
from zhuyi.pretrained.importing import original_weights


def export_model(model: Model, folder: Path, library: str) -> None:
    writers = {"ctranslate2": _write_ctranslate2, "huggingface": _write_huggingface}
    if library not in writers:
        raise ZhuyiError(f"Cannot export to '{library}'. Choose from: {', '.join(writers)}.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ZhuyiError(f"{folder} exists and is not an empty folder. Choose another name.")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        partial = Path(scratch, "export")
        partial.mkdir()
        writers[library](model, partial)
        for name, content in model.tokenizer.files.items():
            if not (partial / name).exists():
                (partial / name).write_bytes(content)
        if folder.exists():
            folder.rmdir()
        partial.rename(folder)


def _write_ctranslate2(model: Model, folder: Path) -> None:
    with needs_extra("export"):
        from zhuyi.export.ctranslate2_spec import build_spec
    spec = build_spec(model)
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


def _write_huggingface(model: Model, folder: Path) -> None:
    if not model.config.family:
        raise ZhuyiError(
            "Only Marian, T5 and M2M100 models, and those fine-tuned from them, have a Hugging Face form. "
            "A Transformer trained from scratch can go to ctranslate2."
        )
    dtype = str(model.network.embedding.weight.dtype).removeprefix("torch.")
    config = json.loads(model.tokenizer.files[CONFIG]) | {"dtype": dtype}
    config.pop("torch_dtype", None)  # The original repository's value may contradict `dtype`.
    (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    (folder / WEIGHTS).write_bytes(serialize(original_weights(model), {"format": "pt"}))
