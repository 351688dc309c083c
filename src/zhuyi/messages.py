"""Showing what zhuyi logs. Warnings reach standard error anyway; news of progress only when asked."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def only_warnings() -> Iterator[None]:
    level = (log := logging.getLogger("zhuyi")).level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)


@contextmanager
def news_on_stderr() -> Iterator[None]:
    log, handler = logging.getLogger("zhuyi"), logging.StreamHandler()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
