import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

_Path: TypeAlias = str | os.PathLike[str]
_Seed: TypeAlias = SupportsIndex | str
_IntArray: TypeAlias = NDArray[np.int64]
_Cell: TypeAlias = Sequence[SupportsIndex] | _IntArray
"""The cell coordinates `(x, y)`."""
_Area: TypeAlias = Sequence[SupportsIndex] | _IntArray
"""A rectangle `(x, y, width, height)`. An `area` parameter also accepts `(x, y)` for a single cell."""
_OutputArray: TypeAlias = NDArray[Any] | None
_Plane: TypeAlias = NDArray[np.bool_]
_Field: TypeAlias = NDArray[np.float32]
_Moves: TypeAlias = Literal["four", "octile"]

VERSION: str

def presets() -> list[str]:
    """Returns the preset names."""

def merge(shards: Sequence[_Path], path: _Path) -> None:
    """Merges `shards`, which lists every shard of a bake in any order, into the file at `path`."""

def command(arguments: Sequence[str]) -> int: ...
def note_fork() -> None: ...
def toml_value(json: str, is_document: bool) -> str: ...

@type_check_only
class _Location(TypedDict):
    id: int
    kind: str
    x: int
    y: int
    distance: float
    category: Literal["site", "room", "entity"]
    seed: int | None

@disjoint_base
class Generator:
    def __new__(
        cls, path: _Path, text: str | bytes | None, settings: Sequence[str], arrays: Mapping[str, ArrayLike]
    ) -> Self: ...
    def _packed(self) -> bytes: ...
    @property
    def size(self) -> tuple[int | None, int | None]:
        """The world size as `(width, height)`, with None for an endless axis."""
    @property
    def layers(self) -> list[str]: ...
    @property
    def toml(self) -> str:
        """The recipe as TOML text, including the default values of step parameters."""
    @property
    def warnings(self) -> list[str]:
        """One warning for each recipe setting that has no effect."""
    def generate(self, seed: _Seed) -> Map:
        """Generates an entire bounded world from `seed`."""
    def window(
        self, seed: _Seed, x: SupportsIndex, y: SupportsIndex, width: SupportsIndex, height: SupportsIndex
    ) -> Map:
        """Generates a rectangle of the world for `seed`. Cells outside a bounded world are wall."""
    def locate(
        self, seed: _Seed, kind: str, near: _Cell, count: int = 1, *, max_distance: int | None = None
    ) -> list[_Location]:
        """Returns the `count` sites, rooms or entities of `kind` that are nearest to `near`, nearest first.

        No cells are generated. The list is shorter if the search reaches the bounds of the world or
        `max_distance`, whose default is that of the `locate` command.
        """
    def batch(
        self,
        seed: _Seed,
        count: int,
        *,
        first: int = 0,
        layer: str = ...,
        window: _Area | None = None,
        out: _OutputArray = None,
    ) -> NDArray[Any]:
        """Generates the maps of the `batch` command in parallel, as a `[count, height, width]` array."""
    @staticmethod
    def batch_seed(seed: _Seed, index: int) -> int:
        """Returns the seed for which `generate` produces map `index` of the batch for `seed`."""
    def save_batch(
        self,
        seed: _Seed,
        count: int,
        path: _Path,
        *,
        first: int = 0,
        layer: str = ...,
        window: _Area | None = None,
        packed: bool = False,
        unique: bool = False,
        split_orientations: bool = False,
    ) -> None:
        """Writes a batch of any size to the `.npy` file `path`, and writes its manifest."""
    def bake(
        self,
        seed: _Seed,
        path: _Path,
        *,
        window: _Area | None = None,
        shard: tuple[int, int] | None = None,
        resume: bool = False,
    ) -> None:
        """Writes a world of any size to the `.dlv` file `path`. `shard=(I, N)` writes only shard I of N."""

@final
class Map:
    """The layers and features of a window. `dict(map)` contains every layer."""

    @staticmethod
    def from_arrays(
        layers: Mapping[str, ArrayLike],
        *,
        materials: Sequence[Mapping[str, Any]] | None = None,
        theme: _Path | None = None,
        seed: _Seed = 0,
    ) -> Map:
        """Builds a map from copies of `layers`, which are `[height, width]` arrays of the same shape.

        Booleans are a plane, floats are a field, and integers are indices into `materials`. The layer `floor`
        is always a plane, with 0 for wall and one other value for floor. If it is omitted, the floor is the
        cells whose material is not solid.

        `materials` lists `[[material]]` tables as dicts, such as those that `Map.materials` returns. `theme`
        is a theme name or a TOML file, and `seed` selects among the variants of each tile.
        """
    def __getitem__(self, name: str, /) -> NDArray[Any]:
        """Returns layer `name`: `bool` for a plane, `uint8` for materials, or a read-only `float32` view for
        a field.
        """
    def __iter__(self) -> Iterator[str]: ...
    def __len__(self) -> int: ...
    def keys(self) -> list[str]: ...
    def layer(self, name: str, *, out: _OutputArray = None) -> NDArray[Any]:
        """Returns a writable copy of layer `name`."""
    @property
    def rect(self) -> tuple[int, int, int, int]: ...
    @property
    def seed(self) -> int | None: ...
    @property
    def features(self) -> dict[str, Any]:
        """The `rooms`, `entities`, `sites`, `roads`, `rivers` and other keys of the `.json` map format."""
    def materials(self, layer: str) -> list[dict[str, Any]]:
        """Returns the palette of `layer`, indexed by cell value."""
    def tiles(
        self,
        layer: Literal["ground", "wall", "prop", "effect"],
        *,
        window: _Area | None = None,
        out: _OutputArray = None,
    ) -> NDArray[np.uint16]:
        """Returns the final tile ids of `layer`. The tiles of adjacent windows are seamless."""
    def save(
        self,
        path: _Path,
        *,
        layer: str | None = None,
        tiles: bool = False,
        geometry: bool = False,
        scale: int | None = None,
        overlays: Sequence[str] = ...,
        value_range: tuple[float, float] | None = None,
    ) -> None:
        """Saves the map in the format that the extension of `path` selects.

        `value_range` is the pair of field values that map to black and white in a `.png` file.
        """
    def _repr_png_(self) -> bytes: ...

@final
class World:
    """A baked world file that is read one window at a time. It is pickled by path."""

    def __new__(cls, path: _Path) -> Self: ...
    def __setstate__(self, identity: str) -> None: ...
    @property
    def rect(self) -> tuple[int, int, int, int]: ...
    @property
    def seed(self) -> int: ...
    @property
    def layers(self) -> list[str]: ...
    @property
    def toml(self) -> str: ...
    def window(
        self,
        x: SupportsIndex,
        y: SupportsIndex,
        width: SupportsIndex,
        height: SupportsIndex,
        *,
        layer: str | None = None,
    ) -> Map:
        """Reads every layer and the features of a window, or only `layer` if it is not None."""
    def locate(
        self, kind: str, near: _Cell, count: int = 1, *, max_distance: int | None = None
    ) -> list[_Location]:
        """Returns the nearest features in the baked rectangle, as `Generator.locate` does."""
    def verify(self) -> None:
        """Verifies the integrity of every byte of the file."""

@type_check_only
class _LiveCell(TypedDict):
    is_floor: bool
    material: int
    health: int | None
    full_health: int | None
    stage: int

@final
class LiveWorld:
    """A world that streams chunks around a view, and can be edited and saved.

    Methods return lists as arrays with one row per element.
    """

    host_data: bytes
    """Application-defined bytes that are saved and loaded with the edits."""
    def __new__(
        cls,
        generator: Generator,
        seed: _Seed,
        *,
        chunk: int | None = None,
        margin: int | None = None,
        budget: int | None = None,
        background: bool = True,
    ) -> Self: ...
    @staticmethod
    def open(
        path: _Path,
        *,
        chunk: int | None = None,
        margin: int | None = None,
        budget: int | None = None,
        background: bool = True,
    ) -> LiveWorld:
        """Opens a live world from the `.dlv` file or save file at `path`."""
    @property
    def materials(self) -> list[dict[str, Any]]: ...
    @property
    def seed(self) -> int: ...
    @property
    def counters(self) -> dict[str, int]: ...
    def set_view(self, view: _Area) -> None: ...
    def poll(self) -> tuple[_IntArray, _IntArray]:
        """Returns the rectangles of the chunks that became available, and of those that exited the view."""
    def work(self, blocks: int = 1) -> bool:
        """Generates at most `blocks` blocks if there is no background thread.

        Returns whether more blocks are pending.
        """
    def fill(
        self,
        area: _Area,
        channel: Literal["floor", "material", "stage", "sides", "blob", "dual"] = "floor",
        *,
        out: _OutputArray = None,
    ) -> NDArray[Any]: ...
    def window(
        self, x: SupportsIndex, y: SupportsIndex, width: SupportsIndex, height: SupportsIndex
    ) -> Map: ...
    def cell(self, at: _Cell) -> _LiveCell: ...
    def locate(
        self, kind: str, near: _Cell, count: int = 1, *, max_distance: int | None = None
    ) -> list[_Location]:
        """Returns the nearest features, as `Generator.locate` does. Edits do not affect the result."""
    def damage(self, area: _Area, amount: int) -> _IntArray:
        """Applies `amount` damage to `area`.

        Returns the x, y and material of each destroyed cell, as `dig` and `blast` do.
        """
    def dig(self, area: _Area) -> _IntArray: ...
    def blast(self, center: _Cell, radius: int, amount: int) -> _IntArray: ...
    def build(self, area: _Area, material: int | str) -> None: ...
    def spread(
        self,
        turns: Sequence[tuple[int | str, int | str]],
        area: _Area,
        tick: int,
        *,
        min_neighbors: int = ...,
        chance: float = ...,
    ) -> int:
        """Runs one tick of material spreading in `area`, and returns the number of changed cells."""
    def take_dirty(self) -> tuple[_IntArray, _IntArray]:
        """Returns and clears the edited cells and the dirty rectangles to redraw."""
    def path(
        self, start: _Cell, goal: _Cell, *, moves: _Moves = "octile", bound: int = 64
    ) -> _IntArray | None: ...
    def field_of_view(self, eye: _Cell, radius: int, *, block_diagonals: bool = False) -> _IntArray: ...
    def would_cut(self, area: _Area, reach: int = 16) -> tuple[bool, _IntArray | None]:
        """Returns whether filling `area` would disconnect the floor, and any cells to dig to reconnect it."""
    def save(self, path: _Path) -> None: ...
    def load(self, path: _Path) -> None: ...

def automaton(
    floor: ArrayLike, rule: str | None = None, iterations: int = 1, *, out: _OutputArray = None
) -> _Plane:
    """Applies the cellular automaton `rule`, by default `B5678/S45678`, `iterations` times.

    Walls are the live cells, and cells outside the array count as wall.
    """

def noise(
    seed: _Seed,
    window: _Area,
    *,
    kind: str = "perlin",
    frequency: float = 0.05,
    octaves: int = 4,
    gain: float = 0.5,
    lacunarity: float = 2.0,
    fractal: str = "fbm",
    warp: float = 0.0,
    out: _OutputArray = None,
) -> _Field:
    """Returns noise values from 0 to 1 for `window`. The values of adjacent windows are seamless."""

def autotile(
    floor: ArrayLike, set: Literal["sides", "blob", "dual"] = "blob", *, out: _OutputArray = None
) -> NDArray[np.uint8]:
    """Returns the autotile index of each wall cell in the autotile set `set`."""

def cull(floor: ArrayLike, min_area: int, *, out: _OutputArray = None) -> _Plane:
    """Returns `floor` without the floor regions that have fewer than `min_area` cells."""

def despeckle(floor: ArrayLike, min_area: int, *, out: _OutputArray = None) -> _Plane:
    """Returns `floor` without the wall islands that have fewer than `min_area` cells."""

def keep_largest(floor: ArrayLike, *, out: _OutputArray = None) -> _Plane: ...
def connect(
    floor: ArrayLike,
    seed: _Seed,
    tunnels: Literal["winding", "straight"] = "winding",
    *,
    out: _OutputArray = None,
) -> _Plane:
    """Returns `floor` with tunnels that connect all floor cells into one region."""

def flood(floor: ArrayLike, start: _Cell, *, out: _OutputArray = None) -> _Plane: ...
def chokepoints(floor: ArrayLike, *, out: _OutputArray = None) -> _Plane:
    """Returns the articulation points of `floor`: the cells whose removal would split their region."""

def field_of_view(
    floor: ArrayLike, eye: _Cell, radius: int, *, block_diagonals: bool = False, out: _OutputArray = None
) -> _Plane:
    """Returns the floor and wall cells that are visible from `eye` within `radius`.

    If `block_diagonals` is true, two walls that touch at a corner block the line of sight between them.
    """

def line_of_sight(floor: ArrayLike, start: _Cell, goal: _Cell, *, block_diagonals: bool = False) -> bool:
    """Returns whether `goal` is in the field of view of `start`."""

def nearest_floor(floor: ArrayLike, cell: _Cell) -> tuple[int, int] | None: ...
def regions(floor: ArrayLike, *, diagonal: bool = False) -> tuple[NDArray[np.uint32], _IntArray]:
    """Returns a 1-based region label for each floor cell, and each region's x, y, width, height and area."""

def distances(
    floor: ArrayLike,
    sources: Sequence[_Cell] | _IntArray,
    *,
    moves: _Moves = "four",
    out: _OutputArray = None,
) -> _Field:
    """Returns the distance from each cell to the nearest of `sources`, or infinity if none is reachable."""

def clearance(floor: ArrayLike, *, out: _OutputArray = None) -> _Field:
    """Returns, for each cell, the side length of the largest floor square with that top-left cell."""

def measure(floor: ArrayLike) -> dict[str, float]: ...
def rectangles(cells: ArrayLike) -> _IntArray:
    """Returns disjoint rectangles that cover exactly the nonzero elements of `cells`."""

def outlines(cells: ArrayLike) -> list[list[_IntArray]]:
    """Returns, for each region of `cells`, the vertices of its outer ring and then of each hole."""

@final
class Pathfinder:
    """Finds shortest paths on one map."""

    def __new__(cls, floor: ArrayLike, *, moves: _Moves = "octile") -> Self: ...
    def path(self, start: _Cell, goal: _Cell) -> _IntArray | None:
        """Returns the x and y of every cell of a shortest path from `start` to `goal`, or None if no path
        exists.
        """
