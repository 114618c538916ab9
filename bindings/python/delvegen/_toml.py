"""Formats Python values as the TOML of a recipe."""

import datetime
import json
import os
from collections.abc import Mapping
from typing import Any

from . import _native


def format_document(tables: Mapping[str, Any]) -> str:
    return _native.toml_value(json.dumps(tables, default=_to_json_value), True)


def format_value(value: object) -> str:
    return _native.toml_value(json.dumps(value, default=_to_json_value), False)


def _to_json_value(value: Any) -> object:
    """Converts a mapping, path, date, NumPy scalar or NumPy array to a JSON-serializable value."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)
