"""One worker for all requests. Those that wait while it is busy are then done as one batch."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

MOST_REQUESTS, MOST_CHARACTERS = 512, 2_000_000
_CHARACTERS_IN_A_BATCH = 50_000

Work = Callable[[list[str]], Sequence[Any]]


class QueueFullError(Exception):
    pass


class _Request(NamedTuple):
    kind: Hashable
    work: Work
    texts: list[str]
    size: int
    answer: asyncio.Future[Sequence[Any]]


class Queue:
    def __init__(self) -> None:
        self._waiting: deque[_Request] = deque()
        self._worker = ThreadPoolExecutor(1)
        self._draining: asyncio.Task[None] | None = None
        self._characters = 0

    async def results(self, kind: Hashable, work: Work, texts: list[str]) -> Sequence[Any]:
        """`work(texts)`. Requests of one `kind` do the same work, so they can share a call. None shares with none."""
        size = sum(map(len, texts)) + len(texts)
        if len(self._waiting) >= MOST_REQUESTS or self._characters + size > MOST_CHARACTERS:
            raise QueueFullError
        request = _Request(kind or object(), work, texts, size, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        self._characters += size
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await request.answer

    async def _drain(self) -> None:
        while self._waiting:
            batch, rest, size = list[_Request](), deque[_Request](), 0
            for request in self._waiting:
                joins = request.kind == self._waiting[0].kind and size < _CHARACTERS_IN_A_BATCH
                (batch if joins else rest).append(request)
                size += request.size * joins
            self._waiting, self._characters = rest, self._characters - size
            await self._answer(batch)

    async def _answer(self, batch: list[_Request]) -> None:
        texts = [text for request in batch for text in request.texts]
        try:
            results = iter(await asyncio.get_running_loop().run_in_executor(self._worker, batch[0].work, texts))
        except Exception as error:
            # One request's fault must not become another's, nor its message.
            for request in batch:
                if len(batch) > 1:
                    await self._answer([request])
                elif not request.answer.done():
                    request.answer.set_exception(error)
            return
        for request in batch:
            own = [next(results) for _ in request.texts]
            if not request.answer.done():
                request.answer.set_result(own)
