"""One self-contained HTML file: the style, the modules that a page needs, its data and its tensors."""

import html
import json
import re
from pathlib import Path

from zhuyi.errors import ZhuyiError
from zhuyi.explaining.payload import Json, Payload

WEB = Path(__file__).parent / "web"
LANGUAGES = {"en": "en", "zh": "zh-Hans"}
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
# Whatever a page holds, the browser will let it load nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"


def require_language(language: str) -> str:
    if language not in LANGUAGES:
        raise ZhuyiError(f"Pages come in {' and '.join(LANGUAGES)}, not '{language}'.")
    return language


def render_page(
    title: str, language: str, body: str, entry: str, data: Json, payload: Payload, served: bool = False
) -> str:
    """`body` is our own HTML. A user's text is in `title` and `data` alone, and is escaped.

    A `served` page may call its server.
    """
    escaped = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    tensors = "\n".join(
        f'<script type="text/plain" id="tensor-{number}">{blob}</script>' for blob, number in payload.blobs.items()
    )
    # The tensors come last, so that the overview is drawn while they are still being read.
    return f"""<!doctype html>
<html lang="{LANGUAGES[language]}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}{"; connect-src 'self'" * served}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html.escape(title)}</title>
<style>{(WEB / "style.css").read_text("utf-8")}</style>
</head>
<body>
<main>{body}</main>
<script type="application/json" id="data">{escaped}</script>
<script>"use strict";{{
{_bundle(entry, set())}}}</script>
{tensors}
</body>
</html>
"""


def in_frame(page: str, title: str) -> str:
    """For a notebook. In frames of their own, two pages share no names and no styles."""
    style = "width:100%;height:760px;border:0"
    return f'<iframe title="{html.escape(title)}" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def _bundle(name: str, included: set[str]) -> str:
    """A module after those that it imports. They share one scope, so `import` and `export` just go."""
    if name in included:
        return ""
    included.add(name)
    source = (WEB / name).read_text("utf-8")
    before = "".join(_bundle(imported, included) for imported in _IMPORT.findall(source))
    return before + re.sub(r"^export ", "", _IMPORT.sub("", source), flags=re.MULTILINE)
