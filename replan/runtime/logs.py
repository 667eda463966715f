"""One log for structlog and the standard library, on stderr, with secrets masked."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from replan.common.text import printable
from replan.runtime.masking import Mask
from replan.runtime.settings import Settings

# Below a warning these log every request, which buries our own lines.
_CHATTY = ("alembic", "httpcore", "httpcore2", "httpx", "httpx2", "urllib3", "openai", "anthropic", "filelock")


@contextmanager
def masked(settings: Settings) -> Iterator[None]:
    """For a worker in another's program: keep to that program's log, which is never its stdout, and mask secrets."""
    mask = Mask.of(settings)

    def hide(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
        hidden: EventDict = mask.value(structlog.processors.format_exc_info(logger, method, event))
        return hidden

    if not structlog.is_configured():
        structlog.stdlib.recreate_defaults(log_level=None)
    processors = structlog.get_config()["processors"]
    processors.insert(0, hide)
    try:
        yield
    finally:
        processors.remove(hide)


def configure(settings: Settings) -> None:
    mask = Mask.of(settings)
    render: Processor = (
        structlog.processors.JSONRenderer(default=lambda thing: mask.text(repr(thing)))
        if settings.log_format == "json"
        else structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    )

    def render_masked(logger: WrappedLogger, method: str, event: EventDict) -> str:
        # Before, as rendering may escape a secret once more; after, for one inside an object's repr.
        line = mask.text(str(render(logger, method, mask.value(event))))
        return line if settings.log_format == "json" else printable(line)

    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *shared, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        formatter(foreign_pre_chain=shared, processors=[formatter.remove_processors_meta, render_masked])
    )
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # the report of a badly formed call prints its arguments unmasked
    sys.excepthook = lambda *error: logging.critical("uncaught exception", exc_info=error)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
