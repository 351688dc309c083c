"""An interpreter for the data opcodes of pickle. It imports nothing, and calls only the functions that it is given.

`pickle.Unpickler` with a restricted `find_class` would still let a file set attributes on the allowed objects (BUILD)
and allocate gigabytes from a few bytes (LONG_BINPUT).
"""

import pickletools
from collections.abc import Callable, Iterable, Mapping
from io import BytesIO
from typing import Any

_LITERAL_OPCODES = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINSTRING", "SHORT_BINSTRING"),
}
_MAX_ARGUMENTS = 8
_CONSTANT_OPCODES = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


def build_dict(items: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Accept only string keys: hashing a deeply nested tuple can overflow the stack."""
    result = {}
    for key, value in items:
        if not isinstance(key, str):
            raise ValueError(f"a dictionary key has type {type(key).__name__}, not str")
        result[key] = value
    return result


def load_restricted(
    stream: BytesIO, allowed_globals: Mapping[str, Any], load_persistent: Callable[[Any], Any] | None = None
) -> Any:
    """Read one pickle from `stream`. `allowed_globals` maps each permitted "module.name" to its substitute.

    Raises ValueError, TypeError, LookupError or AttributeError if the pickle is malformed or is not plain data.
    """
    stack: list[Any] = []
    outer_stacks: list[list[Any]] = []
    memo: dict[int, Any] = {}

    def pop_items(count: int) -> list[Any]:
        return [stack.pop() for _ in range(count)][::-1]

    def pop_to_mark() -> list[Any]:
        nonlocal stack
        items = stack
        stack = outer_stacks.pop()
        return items

    def get_global(module: object, name: object) -> Any:
        if not (isinstance(module, str) and isinstance(name, str)):
            raise ValueError("a global's name is not a string")
        if (qualified_name := f"{module}.{name}") not in allowed_globals:
            raise ValueError(f"it refers to {qualified_name[:80]!r}, which is not allowed")
        return allowed_globals[qualified_name]

    argument: Any
    for opcode, argument, _ in pickletools.genops(stream):
        match opcode.name:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case name if name in _LITERAL_OPCODES:
                stack.append(argument)
            case name if name in _CONSTANT_OPCODES:
                stack.append(_CONSTANT_OPCODES[name])
            case "EMPTY_LIST":
                stack.append([])
            case "EMPTY_DICT":
                stack.append({})
            case "MARK":
                outer_stacks.append(stack)
                stack = []
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" as name:
                items = pop_to_mark() if name == "TUPLE" else pop_items(int(name[-1]))
                stack.append(tuple(items))
            case "APPEND" | "APPENDS" as name:
                items = pop_to_mark() if name == "APPENDS" else pop_items(1)
                stack[-1].extend(items)
            case "SETITEM" | "SETITEMS" as name:
                items = pop_to_mark() if name == "SETITEMS" else pop_items(2)
                stack[-1].update(build_dict(zip(items[::2], items[1::2], strict=True)))
            case "BINPUT" | "LONG_BINPUT":
                memo[argument] = stack[-1]
            case "MEMOIZE":
                memo[len(memo)] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "GLOBAL":
                stack.append(get_global(*argument.split(" ", 1)))
            case "STACK_GLOBAL":
                stack.append(get_global(*pop_items(2)))
            case "REDUCE":
                function, arguments = pop_items(2)
                if len(arguments) > _MAX_ARGUMENTS:
                    raise ValueError(f"a call has {len(arguments):,} arguments")
                stack.append(function(*arguments))
            case "BUILD":
                stack.pop()  # Object state is discarded. A state dict has only `_metadata` there.
            case "BINPERSID" if load_persistent:
                stack.append(load_persistent(stack.pop()))
            case name:
                raise ValueError(f"it uses the pickle opcode {name}, which is not allowed")
    return stack.pop()
