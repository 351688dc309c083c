"""The endpoints: parse, queue, answer."""

import logging
import traceback
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from zhuyi import __version__
from zhuyi.errors import ZhuyiError
from zhuyi.explaining.page import LANGUAGES, render_page
from zhuyi.explaining.payload import Payload
from zhuyi.server.guard import Guard
from zhuyi.server.models import UNNAMED, Models
from zhuyi.server.queue import Queue, QueueFullError
from zhuyi.server.requests import Edit, Explain, Texts, Translate, documented, read_body
from zhuyi.text.language_codes import short_code
from zhuyi.text.languages import unspaced_language

log = logging.getLogger(__name__)

_DESCRIPTION = 'Bodies are JSON or form data. A failure is {"error": message}, with status 400, 403, 413, 429 or 500.'


def build_app(models: Models, api_key: str | None = None) -> FastAPI:
    app = FastAPI(title="zhuyi", version=__version__, description=_DESCRIPTION, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, has_key=bool(api_key))
    for kind in (HTTPException, ZhuyiError, QueueFullError, ClientDisconnect, _HiddenError):
        app.add_exception_handler(kind, _failure)
    queue = Queue()

    async def queued(kind: object, work: Callable[[list[str]], Any], texts: list[str]) -> list[Any]:
        try:
            return list(await queue.results(kind, work, texts))
        except ZhuyiError, QueueFullError:
            raise
        except Exception as error:
            # An exception's message may quote the user's text, so only its place in the code is logged.
            log.error("".join(traceback.format_tb(error.__traceback__)) + type(error).__name__)
            raise _HiddenError(getattr(error, "strerror", None) or "The server failed. Its log says where.") from None

    @app.post("/translate", openapi_extra=documented(Translate))
    async def translate(request: Request) -> Response:
        """Translate, as LibreTranslate does. Gives translatedText, with detectedLanguage and alternatives if asked."""
        body = await read_body(request, Translate, api_key)
        route = models.route(body.source, body.target, texts := body.texts())
        count = 1 + (body.alternatives or 0) * (body.format != "html")

        def work(texts: list[str]) -> list[list[str]]:
            translator, options = models.translator(route)
            if body.format == "html":
                return [[each] for each in translator.translate_document(texts, "html", **options)]
            return [
                [each.text for each in found] for found in translator.n_best(texts, count, entries=False, **options)
            ]

        found = await queued((route, count, body.format == "html"), work, texts)
        answer = {"translatedText": body.shaped([best for best, *_ in found])}
        if body.source == UNNAMED:
            shown = [100.0 * (unspaced_language([text]) == short_code(route.source)) for text in texts]
            answer["detectedLanguage"] = body.shaped([{"confidence": each, "language": route.source} for each in shown])
        if body.alternatives:
            answer["alternatives"] = body.shaped([others for _, *others in found])
        return JSONResponse(answer)

    @app.get("/languages")
    async def languages() -> Response:
        """Each language's code, name and targets."""
        return JSONResponse(models.languages())

    @app.post("/classify", openapi_extra=documented(Texts))
    async def classify(request: Request) -> Response:
        """The label of each text, with confidence, probabilities and the words that decided."""
        body = await read_body(request, Texts, api_key)
        found = await queued("classify", models.classifier.classify, body.texts())
        return JSONResponse(body.shaped([each.as_json() for each in found]))

    @app.post("/explain", openapi_extra=documented(Explain))
    async def explain(request: Request) -> Response:
        """The attention behind one result."""
        body = await read_body(request, Explain, api_key)

        def work(_: list[str]) -> list[Response]:
            if body.classify or not models.translates:
                explanation = models.classifier.explain(body.q, lang=body.lang)
            else:
                route = models.home
                if body.source or body.target or route is None:
                    route = models.route(body.source or UNNAMED, body.target, [body.q])
                translator, options = models.translator(route)
                explanation = translator.explain(body.q, lang=body.lang, **options)
            if body.format == "html":
                return [HTMLResponse(explanation.html())]
            return [
                JSONResponse({"trace": (payload := Payload()).trace(explanation.trace), "blobs": list(payload.blobs)})
            ]

        return (await queued(None, work, [body.q]))[0]

    @app.post(
        "/glossary", openapi_extra=documented(Edit), description="Add a term. Gives the file that it was saved in."
    )
    @app.post(
        "/memory", openapi_extra=documented(Edit), description="Add a translation. Gives the file that it was saved in."
    )
    async def edit(request: Request) -> Response:
        body, store = await read_body(request, Edit, api_key), request.scope["route"].path[1:]
        (file,) = await queued(None, lambda _: [models.add(store, body.source, body.target)], [body.source])
        return JSONResponse({"file": file})

    @app.get("/health")
    async def health() -> Response:
        """Answers once the models are ready."""
        return JSONResponse({"status": "ok"})

    @app.get("/", include_in_schema=False)
    async def workbench(request: Request, lang: str = "") -> Response:
        preferred = lang or request.headers.get("accept-language", "")[:2]
        data: dict[str, Any] = {
            "languages": models.languages(),
            "home": models.home or (),
            "classifies": models.classifies,
        }
        data |= {"models": ", ".join(models.names), "needsKey": bool(api_key)}
        language = preferred if preferred in LANGUAGES else "en"
        return HTMLResponse(render_page("zhuyi", language, "", "workbench.js", data, Payload(), served=True))

    @app.get("/docs", include_in_schema=False)
    async def reference() -> Response:
        return HTMLResponse(render_page("API · zhuyi", "en", "", "reference.js", app.openapi(), Payload()))

    return app


class _HiddenError(Exception):
    """A fault of the server's own."""


async def _failure(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, QueueFullError):
        return JSONResponse({"error": "Too many requests are waiting. Try again shortly."}, 429, {"Retry-After": "1"})
    return JSONResponse({"error": str(error)}, 500 if isinstance(error, _HiddenError) else 400)
