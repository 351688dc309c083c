"""What each endpoint takes, as JSON or as form data."""

import hmac
import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from zhuyi.models.config import describe
from zhuyi.text.reading import checked_texts

MOST_CHARACTERS, MOST_TEXTS = 100_000, 2000


class Body(BaseModel):
    # LibreTranslate's clients send fields of their own.
    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)

    api_key: str | None = None
    """If the server has one. It may also come as the header Authorization: Bearer KEY."""


class Texts(Body):
    q: str | list[str]
    """A text, or a list of them."""

    def texts(self) -> list[str]:
        texts = [self.q] if isinstance(self.q, str) else self.q
        if len(texts) > MOST_TEXTS or sum(map(len, texts)) > MOST_CHARACTERS:
            raise HTTPException(413, f"A request takes up to {MOST_TEXTS:,} texts and {MOST_CHARACTERS:,} characters.")
        return list(checked_texts(texts))

    def shaped(self, results: list[Any]) -> Any:
        """A list for a list, and one result for one text."""
        return results[0] if isinstance(self.q, str) else results


class Translate(Texts):
    source: Annotated[str, Field(max_length=40)]
    """A code from /languages, or auto."""
    target: Annotated[str, Field(min_length=1, max_length=40)]
    """A code from /languages."""
    format: Literal["text", "html"] | None = None
    """With html, the markup is kept."""
    alternatives: Annotated[int, Field(ge=0, le=10)] | None = None
    """How many other translations of plain text to give as well."""


class Explain(Body):
    q: Annotated[str, Field(max_length=2000)]
    """The text."""
    source: Annotated[str, Field(max_length=40)] | None = None
    """As for /translate. Left out with target, the server's default direction."""
    target: Annotated[str, Field(max_length=40)] | None = None
    classify: bool = False
    """Explain the classifier, not a translator."""
    format: Literal["json", "html"] = "json"
    """The recorded numbers, or the page of `zhuyi explain`."""
    lang: Literal["en", "zh"] = "en"
    """Of the page."""


class Edit(Body):
    source: Annotated[str, Field(max_length=2000)]
    """The term, or the sentence."""
    target: Annotated[str, Field(max_length=4000)] = ""
    """Its translation. For a term, empty means: do not translate."""


async def read_body[AnyBody: Body](request: Request, schema: type[AnyBody], api_key: str | None) -> AnyBody:
    if "form" in request.headers.get("content-type", "") and not (await request.body()).lstrip().startswith(b'{"'):
        async with request.form(max_files=0) as form:
            given: Any = {**request.query_params, **form}
    else:
        try:
            given = json.loads(body) if (body := await request.body()) else dict(request.query_params)
        except ValueError, RecursionError:
            raise HTTPException(400, "The request is neither JSON nor form data.") from None
    if not isinstance(given, dict):
        raise HTTPException(400, "The request must be a JSON object.")
    offered = str(given.get("api_key") or request.headers.get("authorization", "").removeprefix("Bearer "))
    if api_key and not hmac.compare_digest(offered.encode(errors="replace"), api_key.encode()):
        raise HTTPException(403, "Invalid API key.")
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        raise HTTPException(400, f"Invalid request: {describe(error)}") from None


def documented(schema: type[Body]) -> dict[str, Any]:
    """For the OpenAPI description, which knows only one kind of body by itself."""
    kinds = ("application/json", "application/x-www-form-urlencoded", "multipart/form-data")
    return {
        "requestBody": {"required": True, "content": {kind: {"schema": schema.model_json_schema()} for kind in kinds}}
    }
