"""`zhuyi serve`."""

import logging
import socket
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from zhuyi.cli.options import Encoding, Lexicon, Loading, Revision, Searching, Steering, keywords
from zhuyi.errors import ZhuyiError, needs_extra
from zhuyi.models.config import LoadOptions

if TYPE_CHECKING:
    from zhuyi.text.pairs import FilePath

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 120


def serve(
    *,
    model: Annotated[list[str] | None, Parameter(alias="-m", negative="")] = None,
    revision: Revision = None,
    host: str = "127.0.0.1",
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 5000,
    api_key: Annotated[str | None, Parameter(env_var="ZHUYI_API_KEY")] = None,
    source: str | None = None,
    target: str | None = None,
    lexicon: Lexicon = None,
    encoding: Encoding = None,
    steering: Steering = None,
    search: Searching = None,
    loading: Loading = None,
) -> None:
    """Run a workbench for the browser, and an API that LibreTranslate's clients understand.

    Args:
        model: A translator or a classifier. May be repeated. Left out, the bundled zh-en and en-zh.
        revision: A branch, tag or commit of a single model's Hugging Face repository. With several, write ID@REVISION.
        host: The address to listen on. Any but this machine's own needs --api-key.
        port: The port to listen on. 0 takes a free one.
        api_key: What clients must send as api_key.
        source: With --target, the direction that the glossary and the memory are for.
        target: See --source.
    """
    with needs_extra("serve"):
        import uvicorn

        from zhuyi.server.app import build_app
        from zhuyi.server.guard import is_loopback
    from zhuyi.api import load_classifier, load_translator
    from zhuyi.catalog import DEFAULT_MODELS, resolve_model_name
    from zhuyi.opening import is_classifier
    from zhuyi.server.models import Models

    if not (api_key or is_loopback(host)):
        raise ZhuyiError(
            f"Other machines could reach {host}, so it needs --api-key, or ZHUYI_API_KEY in the environment."
        )
    if revision is not None and model and len(model) > 1:
        raise ZhuyiError(f"--revision is ambiguous with {len(model)} models. Write -m ID@REVISION for each.")
    family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    with socket.create_server(address, family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        # The languages choose a model such as `best`, but do not restrict it: each request names its own.
        names: list[FilePath | None] = [
            resolve_model_name(name, source=source, target=target, revision=revision)
            for name in model or DEFAULT_MODELS
        ]
        names += [None] * bool(lexicon and not any(map(is_classifier, names)))
        opened = [
            load_classifier(name, lexicon=lexicon, encoding=encoding, device=(loading or LoadOptions()).device)
            if name is None or is_classifier(name)
            else load_translator(name, **keywords(loading))
            for name in names
        ]
        models = Models(opened, source, target, keywords(steering, search) | {"encoding": encoding})
        models.warm_up()
        log.info(f"The workbench is at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        # No access log: an address may hold a user's text.
        settings = uvicorn.Config(
            build_app(models, api_key),
            access_log=False,
            log_level="warning",
            ws="none",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        uvicorn.Server(settings).run([listener])
