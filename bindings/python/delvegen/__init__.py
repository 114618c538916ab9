"""A data-parallel engine for endless, connected 2D tile worlds that are deterministic across machines."""

import os

from . import _native, dask, kernels
from ._errors import Error, FileError, NoMapError, RecipeError, RecipeWarning, RequestError
from ._generator import Generator
from ._native import LiveWorld, Map, World, merge, presets

__version__: str = _native.VERSION
__all__ = [
    "Error",
    "FileError",
    "Generator",
    "LiveWorld",
    "Map",
    "NoMapError",
    "RecipeError",
    "RecipeWarning",
    "RequestError",
    "World",
    "dask",
    "kernels",
    "merge",
    "presets",
]

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.note_fork)
