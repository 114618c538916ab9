import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from . import _native
from ._errors import RecipeWarning, RequestError
from ._toml import format_document, format_value

Recipe = str | os.PathLike[str] | Mapping[str, Any]
Size = tuple[int | None, int | None]


class Generator(_native.Generator):
    """A validated recipe with the files that it references. It is picklable and thread-safe."""

    def __new__(
        cls,
        recipe: "Recipe | Generator",
        *,
        size: Size | None = None,
        level: int | None = None,
        storey: int | None = None,
        theme: str | os.PathLike[str] | None = None,
        layers: str | Sequence[str] | None = None,
        features: bool | None = None,
        set: Mapping[str, Any] | None = None,
        assets: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """Creates a generator from `recipe`.

        `recipe` is a preset name, a TOML file path, multi-line TOML text, an equivalent dict, or a generator
        to derive from. An element of `size` is None for an endless axis. `set` overrides step parameters and
        variables, as in `{"fill.wall": 0.5, "variables.sea_level": 0.4}`. In text or a dict, the paths of
        `include` are relative to the working directory.

        `assets` maps the recipe's exact path strings to `[height, width]` arrays of booleans or numbers. A
        step reads such an array exactly as it would read an equivalent `.npy` file. The arrays are copied.
        """
        if size is not None and (isinstance(size, (str, int)) or len(size) != 2):
            raise RequestError(f"`size` = {size!r} is invalid: expected (width, height)")
        options = {
            "size": None
            if size is None
            else "x".join("endless" if length is None else str(length) for length in size),
            "level": level,
            "storey": storey,
            "theme": None if theme is None else os.fspath(theme),
            "layers": layers if layers is None or isinstance(layers, str) else ",".join(layers),
            "features": None if features is None else str(bool(features)).lower(),
        }
        settings = [f"{name}={value}" for name, value in options.items() if value is not None]
        settings += [f"{name}={format_value(value)}" for name, value in (set or {}).items()]
        arrays = {} if assets is None else assets
        if isinstance(recipe, Generator):
            generator = super().__new__(cls, "", recipe._packed(), settings, arrays)
        elif isinstance(recipe, Mapping):
            generator = super().__new__(cls, "", format_document(recipe), settings, arrays)
        elif isinstance(recipe, str) and "\n" in recipe:
            generator = super().__new__(cls, "", recipe, settings, arrays)
        else:
            generator = super().__new__(cls, recipe, None, settings, arrays)
        issued_warnings = recipe.warnings if isinstance(recipe, Generator) else []
        for message in generator.warnings:
            if message not in issued_warnings:
                warnings.warn(message, RecipeWarning, stacklevel=2)
        return generator

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[type[Self], bytes]]:
        return _unpack, (type(self), self._packed())

    def __repr__(self) -> str:
        size = "x".join(str(length or "endless") for length in self.size)
        return f"<delvegen.Generator {size} of {', '.join(self.layers)}>"


def _unpack(cls: type[Generator], packed: bytes) -> Generator:
    return _native.Generator.__new__(cls, "", packed, [], {})
