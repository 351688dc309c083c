"""Setting up each peer in an environment of its own."""

import subprocess
import venv
from importlib.metadata import version
from pathlib import Path

_TORCH = f"torch=={version('torch').partition('+')[0]}"
REQUIREMENTS = {
    "ctranslate2": ["ctranslate2==4.9.5", "sentencepiece"],
    "transformers": [_TORCH, "transformers==5.27.1"],
    "eole": [_TORCH, "eole==0.6.4", "aiohttp"],
    "joeynmt": [_TORCH, "joeynmt==2.3.0", "sentencepiece==0.2.0", "importlib-metadata"],
    "classifiers": ["scikit-learn", "fasttext-wheel", "numpy<2", "vaderSentiment"],
}


def python_with(peer: str, work: Path) -> Path:
    folder = work.absolute() / "peers" / peer
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"
