"""What every request passes first: where it comes from, and how large it is."""

import ipaddress

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_BODY = 1_000_000
_TOO_LARGE = f"The request is larger than the limit of {LARGEST_BODY:,} bytes."
_SAFETY_HEADERS = {"X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """A page of another site can make the user's browser call this server, even under a name that it controls."""

    def __init__(self, app: ASGIApp, has_key: bool) -> None:
        self.app, self.has_key = app, has_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > LARGEST_BODY:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope))
        answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self.app
        return await answer(scope, receive_within_limit, send_safely)

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        name = host.rpartition("]")[0].lstrip("[") or host.partition(":")[0]
        if not (self.has_key or is_loopback(name)):
            return 403, "Without an API key, this server answers only as localhost."
        # A browser extension has an origin of its own, and is let in if it knows the key.
        is_extension = self.has_key and origin and origin.partition("://")[0].endswith("-extension")
        is_followed_link = headers.get("sec-fetch-mode") == "navigate" and origin is None
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_followed_link
        if not is_extension and (is_foreign or (origin is not None and origin.partition("://")[2] != host)):
            return 403, "Requests from other sites are refused."
        return (413, _TOO_LARGE) if int(headers.get("content-length", 0)) > LARGEST_BODY else None
