"""Logs one JSON object per line to standard error. Headers and bodies are never logged."""

import logging
from datetime import UTC, datetime

from graphmatch.formats.json_codec import encode_json


class JsonLinesFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": _replace_surrogates(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = _replace_surrogates(self.formatException(record.exc_info))
        return encode_json(line).decode()


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLinesFormatter())
    for name, minimum_level in (("graphmatch.service", level.upper()), ("uvicorn", "WARNING")):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(minimum_level)


def _replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()
