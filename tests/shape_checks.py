"""Runtime checks of jaxtyping's shape annotations. Its own import hook fails on Python 3.15."""

import inspect
import sys
from contextlib import contextmanager
from importlib.machinery import PathFinder, SourceFileLoader

from beartype import BeartypeConf, beartype
from jaxtyping import jaxtyped

add_checks = jaxtyped(typechecker=beartype(conf=BeartypeConf(is_pep484_tower=True)))


def instrument_namespace(namespace, module_name):
    """Wrap every function that a module or class defines, including those of its classes."""
    for name, member in list(vars(namespace).items()):
        function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        if getattr(function, "__module__", None) != module_name:
            continue
        if inspect.isclass(member):
            instrument_namespace(member, module_name)
        # A @contextmanager function is annotated with its generator's return type, not its own.
        elif inspect.isfunction(function) and not inspect.isgeneratorfunction(inspect.unwrap(function)):
            setattr(namespace, name, add_checks(member))


class CheckingLoader(SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        instrument_namespace(module, module.__name__)


class CheckingFinder:
    def __init__(self, module_names):
        self.prefixes = tuple(f"{name}." for name in module_names)

    def find_spec(self, name, path, target=None):
        if not f"{name}.".startswith(self.prefixes):
            return None
        spec = PathFinder.find_spec(name, path, target)
        spec.loader = CheckingLoader(name, spec.origin)
        return spec


@contextmanager
def check_shapes_on_import(*module_names):
    """Instrument these modules and their submodules, before any other module can import a name from them."""
    finder = CheckingFinder(module_names)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
