"""A document as markup to keep and runs of words to translate. A run goes on across inline tags."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from zhuyi.errors import ZhuyiError

DEEPEST = 100


class Event(NamedTuple):
    """What a format's reader finds. A `block` ends a sentence.

    An `atom`, such as a code span, is a word of its sentence. A `point`, such as an image, only has a place in it.
    """

    kind: Literal["text", "atom", "point", "open", "close", "block"]
    raw: str | list[Part]
    """As the document has it. A tag with an attribute to translate is a list."""
    name: str = ""
    """Of a tag; or the text, with its escapes undone."""


@dataclass
class Wrap:
    """An inline tag around some words."""

    opening: Event
    children: list[Node] = field(default_factory=list)
    closing: Event | None = None


Node = Event | Wrap


@dataclass
class Run:
    nodes: list[Node]
    escape: Callable[[str], str]


class Group(NamedTuple):
    """Parts whose joined translation is then gone over, such as the lines of a subtitle."""

    parts: list[Part]
    finish: Callable[[str], str]


Part = str | Run | Group


def parts_of(events: Iterable[Event], escape: Callable[[str], str]) -> Iterator[Part]:
    pending: list[Event] = []
    for event in events:
        if event.kind == "block":
            yield from _peeled(_nested(pending), escape)
            yield from raw_parts([event])
            pending = []
        else:
            pending.append(event)
    yield from _peeled(_nested(pending), escape)


def raw_parts(nodes: Iterable[Node]) -> Iterator[Part]:
    for node in nodes:
        if isinstance(node, Wrap):
            yield from raw_parts([node.opening, *node.children, *filter(None, [node.closing])])
        else:
            yield from [node.raw] if isinstance(node.raw, str) else node.raw


def _nested(events: list[Event]) -> list[Node]:
    """A tag with no partner in the run stays where it is, like a point."""
    stack = [Wrap(Event("open", ""))]

    def give_up() -> None:
        unclosed = stack.pop()
        stack[-1].children += [unclosed.opening, *unclosed.children]

    for event in events:
        if event.kind == "open":
            if len(stack) > DEEPEST:
                raise ZhuyiError(f"Inline tags are nested deeper than the limit of {DEEPEST}.")
            stack.append(Wrap(event))
        elif event.kind == "close" and any(wrap.opening.name == event.name for wrap in stack[1:]):
            while stack[-1].opening.name != event.name:
                give_up()
            (wrap := stack.pop()).closing = event
            is_word = any(isinstance(child, Event) and child.kind == "atom" for child in wrap.children)
            has_text = any(
                isinstance(child, Wrap) or (child.kind == "text" and child.name.strip()) for child in wrap.children
            )
            stack[-1].children.append(
                wrap if has_text else Event("atom" if is_word else "point", list(raw_parts([wrap])))
            )
        else:
            stack[-1].children.append(event)
    while len(stack) > 1:
        give_up()
    return stack[0].children


def _peeled(nodes: list[Node], escape: Callable[[str], str]) -> Iterator[Part]:
    """What stands before or after all the words, or around them, needs no place found for it."""

    def is_inner(node: Node) -> bool:
        return isinstance(node, Wrap) or node.kind == "atom" or (node.kind == "text" and bool(node.name.strip()))

    if not any(map(_has_words, nodes)):
        yield from raw_parts(nodes)
        return
    inner = [index for index, node in enumerate(nodes) if is_inner(node)]
    yield from raw_parts(nodes[: inner[0]])
    if len(inner) == 1 and isinstance(wrap := nodes[inner[0]], Wrap) and wrap.closing:
        yield from (*raw_parts([wrap.opening]), *_peeled(wrap.children, escape), *raw_parts([wrap.closing]))
    else:
        yield Run(nodes[inner[0] : inner[-1] + 1], escape)
    yield from raw_parts(nodes[inner[-1] + 1 :])


def _has_words(node: Node) -> bool:
    if isinstance(node, Wrap):
        return any(map(_has_words, node.children))
    return node.kind == "text" and any(map(str.isalpha, node.name))
