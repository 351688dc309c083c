"""The entry point: runs a command, and turns what goes wrong into a message and an exit code."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError
from pydantic import ValidationError

from zhuyi import __version__
from zhuyi.cli import catalog, classifying, commands, seeing, serving, translating
from zhuyi.errors import ZhuyiError
from zhuyi.messages import news_on_stderr
from zhuyi.models.config import describe

_BAD_INPUT, _BAD_USAGE, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141

app = App(
    name="zhuyi",
    help="Train, run and look inside attention models.",
    version=__version__,
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for command in (
    translating.translate,
    classifying.classify,
    commands.train,
    commands.evaluate,
    commands.export,
    catalog.models,
    seeing.explain,
    seeing.tour,
    seeing.align,
    serving.serve,
):
    app.command(command)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and give its exit code."""
    try:
        with news_on_stderr():
            app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        cause = getattr(error, "pydantic_error", None) or error.__cause__
        return _fail(describe(cause) if isinstance(cause, ValidationError) else str(error), _BAD_USAGE)
    except ZhuyiError as error:
        return _fail(str(error), _BAD_INPUT)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), _BAD_INPUT)
    except MemoryError:
        return _fail("The memory ran out.", _BAD_INPUT)
    except KeyboardInterrupt:
        resumable = arguments[:1] == ["train"]
        print("Stopped." + " Run the same command to go on from the last checkpoint." * resumable, file=sys.stderr)
        return _INTERRUPTED
    return 0


def main() -> None:
    # PyTorch's import makes a million objects. Searching them for garbage, then and at exit, would take half a second.
    gc.set_threshold(200_000)
    # Unwinding removes partly written files, which the default action would leave.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    code = run(sys.argv[1:])
    # Triton's bindings print a leak report at exit if their objects are frozen.
    if "triton" not in sys.modules:
        gc.freeze()
    sys.exit(code)


def _fail(message: str, code: int) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return code
