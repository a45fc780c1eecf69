"""Finds handlers: in the home's handlers/ folder, and under the entry point group automator.handlers."""

import functools
import importlib.metadata
import inspect
import logging
import sys
import threading
import types
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings
from django.db import connections

from exports.common.durations import parse_duration
from exports.common.errors import AutomatorError, SettingError
from exports.common.shapes import load, nearest
from processes.definitions.shapes import Retry
from processes.handlers.base import Handler

ENTRY_POINT_GROUP = "automator.handlers"
PACKAGE = "automator_handlers"
# Pages and workers wait for the handlers, so one that hangs while it is imported must be given up.
PATIENCE_SECONDS = 15.0

logger = logging.getLogger(__name__)
_discovering = threading.RLock()


@dataclass
class Registry:
    by_key: dict[str, type[Handler]] = field(default_factory=dict)
    # Where each key came from.
    sources: dict[str, str] = field(default_factory=dict)
    # What went wrong, by file or entry point.
    errors: dict[str, str] = field(default_factory=dict)


def handlers() -> Registry:
    """Gives all the handlers. A changed file is loaded anew, so a mended one needs no restart of the server."""
    files = sorted((settings.HOME / "handlers").glob("*.py"))
    versions = tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.exists())
    with _discovering:
        # Python's cache would miss an edit, within the same second, of a file that another one imports.
        sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
        try:
            return _discover(versions)
        finally:
            sys.dont_write_bytecode = before


def submittable(key: str) -> type[Handler]:
    """Gives the handler of this key, or raises if there is none or it is disabled."""
    registry = handlers()
    if key not in registry.by_key:
        broken = "".join(f" {source} did not load: {error}" for source, error in registry.errors.items())
        raise AutomatorError(f"There is no handler {key!r}. {nearest(key, registry.by_key)}{broken}")
    if not registry.by_key[key].enabled:
        raise AutomatorError(f"The handler {key!r} is disabled.")
    return registry.by_key[key]


@functools.lru_cache(maxsize=1)
def _discover(files: tuple[tuple[Path, int, int], ...]) -> Registry:
    # As a package, so that the files can import each other with `from . import shared`.
    for name in [name for name in sys.modules if name.partition(".")[0] == PACKAGE]:
        del sys.modules[name]
    package = sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    importlib.invalidate_caches()
    package.__path__ = [str(settings.HOME / "handlers")]
    loaders: dict[str, Callable[[], object]] = {file.name: functools.partial(_run_file, file) for file, _, _ in files}
    loaders |= {entry.value: entry.load for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)}
    registry = Registry()
    for source, loader in loaders.items():
        try:
            for handler in _handlers_in(_load_within_time_limit(loader, source)):
                _register(registry, handler, source)
        except (Exception, SystemExit) as error:
            registry.errors[source] = (
                str(error) if isinstance(error, AutomatorError) else f"{type(error).__name__}: {error}"
            )
            logger.error("Handlers in %s did not load: %s", source, registry.errors[source])
    return registry


def _load_within_time_limit(loader: Callable[[], object], source: str) -> object:
    """Runs a loader in a thread, and gives it up if it takes too long."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(loader())
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            connections.close_all()

    threading.Thread(target=run, daemon=True).start()
    if not wait([outcome], PATIENCE_SECONDS).done:
        sys.modules.pop(f"{PACKAGE}.{source.removesuffix('.py')}", None)
        # A machine that was only busy gets another try.
        outcome.add_done_callback(lambda late: late.exception() or _try_again(source))
        raise AutomatorError(f"Importing it takes over {PATIENCE_SECONDS:g} seconds. Move slow work into the handler.")
    return outcome.result()


@functools.cache
def _try_again(source: str) -> None:
    """Has the handlers loaded anew. Only once for each source, or one that is always slow would hold up everything."""
    with _discovering:
        _discover.cache_clear()


def _run_file(file: Path) -> types.ModuleType:
    """Imports a file by its path, since its name need not be one that Python can import."""
    name = f"{PACKAGE}.{file.stem}"
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__, module.__package__ = str(file), PACKAGE
        try:
            exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
        except BaseException:
            # Or a file that imports it would get the half that ran.
            sys.modules.pop(name, None)
            raise
        return module
    return sys.modules[name]


def _handlers_in(found: object) -> Iterator[type[Handler]]:
    for candidate in [found] if inspect.isclass(found) else list(vars(found).values()):
        if inspect.isclass(candidate) and issubclass(candidate, Handler) and vars(candidate).get("key"):
            yield candidate


def _register(registry: Registry, handler: type[Handler], source: str) -> None:
    key = handler.key
    if registry.by_key.get(key) is handler:
        return
    if key in registry.by_key or key.startswith("automator."):
        raise SettingError(f"The key {key!r} is taken by {registry.sources.get(key, 'Automator itself')}.")
    if not (isinstance(handler.priority, int) and 0 <= handler.priority <= 100 and handler.max_attempts >= 1):
        raise SettingError(f"{key} needs a priority from 0 to 100, and max_attempts of 1 or more.")
    for setting in ("batch_size", "concurrency"):
        if not isinstance(number := getattr(handler, setting, 1), int) or number < 1:
            raise SettingError(f"{key} needs a {setting} of 1 or more.")
    parse_duration(handler.time_limit)
    load(Retry, handler.retry)
    registry.by_key[key], registry.sources[key] = handler, source
