"""Bakes, batches and lazy arrays on a Dask cluster. Every path must be on storage that all workers share.

Each task writes to a unique temporary path and then renames it atomically, so a task can be killed, retried
or run twice concurrently.
"""

from __future__ import annotations

import hashlib
import operator
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._errors import RequestError
from ._generator import Generator, Recipe, Size
from ._native import VERSION, World, merge

if TYPE_CHECKING:
    from dask.array import Array
    from distributed import Client
    from numpy.typing import NDArray

Window = tuple[int, int, int, int]

# The target cell count of one task, which runs for about one second.
_CELLS_PER_TASK = 1 << 29


def bake(
    recipe: Recipe | Generator,
    seed: int | str,
    path: str | os.PathLike[str],
    *,
    size: Size | None = None,
    window: Window | None = None,
    shards: int | None = None,
    client: Client | None = None,
) -> World:
    """Bakes a world to `path`. The file is byte-identical to a single-machine bake.

    After a failure, repeating the call with the same arguments reuses the completed shards.
    """
    generator = Generator(recipe, size=size)
    client = _resolve_client(client)
    window = _validate_window(_get_world_bounds(generator) if window is None else window)
    # The shard count is independent of the cluster size, which may differ when the call is retried.
    shard_count = _compute_task_count(window[2] * window[3], 4096) if shards is None else shards
    if shard_count < 1:
        raise RequestError(f"`shards` = {shard_count} is invalid: expected at least 1")
    generator.window(seed, *window[:2], 1, 1)
    output_path = Path(path).absolute()
    if output_path.suffix.lower() != ".dlv" or output_path.is_dir():
        raise RequestError(f"`path` = {output_path} is invalid: expected the path of a .dlv file")
    job_id = _compute_job_id(generator, seed, window, shard_count)
    shard_directory = output_path.with_name(f"{output_path.name}.{job_id}.shards")
    shard_directory.mkdir(exist_ok=True)
    task = partial(_bake_shard, generator, seed, window, shard_count, shard_directory)
    # Merge on the client, because a worker that has timed out may still hold the output file's lock.
    merge(_run_tasks(client, task, range(shard_count)), output_path)
    shutil.rmtree(shard_directory, ignore_errors=True)
    return World(output_path)


def batch(
    recipe: Recipe | Generator,
    seed: int | str,
    count: int,
    path: str | os.PathLike[str],
    *,
    size: Size | None = None,
    window: Window | None = None,
    layer: str = "floor",
    packed: bool = False,
    per_part: int | None = None,
    client: Client | None = None,
) -> list[Path]:
    """Writes `count` maps to the directory `path`, in parts that each contain `maps.npy` and a manifest.

    Returns the paths of the `maps.npy` files in order.
    """
    generator = Generator(recipe, size=size)
    client = _resolve_client(client)
    window = _validate_window(_get_world_bounds(generator) if window is None else window)
    part_size = (
        -(-count // _compute_task_count(count * window[2] * window[3], count))
        if per_part is None
        else per_part
    )
    if count < 1:
        raise RequestError(f"`count` = {count} is invalid: expected at least 1")
    if part_size < 1:
        raise RequestError(f"`per_part` = {part_size} is invalid: expected at least 1")
    generator.batch(seed, 1, layer=layer, window=window)
    output_directory = Path(path).absolute()
    staging_directory = (
        output_directory
        / f".{_compute_job_id(generator, seed, window, count, layer, bool(packed), part_size)}.batch"
    )
    output_directory.mkdir(exist_ok=True)
    if not staging_directory.exists() and any(output_directory.glob("[!.]*")):
        raise RequestError(
            f"`path` = {output_directory} contains files that are not part of this batch; "
            "remove the directory, or pass a different `path`"
        )
    # Remove the staging directories of other batches that failed before completing their first part.
    for other_directory in output_directory.glob(".*.batch"):
        if other_directory != staging_directory:
            shutil.rmtree(other_directory)
    staging_directory.mkdir(exist_ok=True)
    task = partial(
        _write_part,
        generator,
        seed,
        count,
        part_size,
        staging_directory,
        layer=layer,
        window=window,
        packed=packed,
    )
    parts = _run_tasks(client, task, range(0, count, part_size))
    for partial_directory in staging_directory.iterdir():
        shutil.rmtree(partial_directory, ignore_errors=True)
    return parts


def array(
    world: Recipe | Generator | World,
    seed: int | str | None = None,
    *,
    size: Size | None = None,
    window: Window | None = None,
    layer: str = "floor",
    chunks: int | tuple[int, int] = 4096,
) -> Array:
    """Returns `layer` of a generated or baked world as a lazy `[height, width]` array.

    Element `[0, 0]` is the top-left cell of `window`.
    """
    from dask.array.core import from_array

    if isinstance(world, (str, os.PathLike)) and Path(world).suffix.lower() == ".dlv":
        world = World(world)
    if isinstance(world, World):
        if seed is not None or size is not None:
            raise RequestError(
                f"`seed` = {seed!r} and `size` = {size!r} are invalid for a baked world: expected None for both"
            )
        source = _LayerSource(
            partial(world.window, layer=layer),
            layer,
            _validate_window(world.rect if window is None else window),
        )
    elif seed is None:
        raise RequestError(
            "`seed` = None is invalid: expected an integer or a string if `world` is a recipe or a generator"
        )
    else:
        generator = Generator(world, size=size, layers=layer, features=False)
        source = _LayerSource(
            partial(generator.window, seed),
            layer,
            _validate_window(_get_world_bounds(generator) if window is None else window),
        )
    lazy_array: Array = from_array(source, chunks, name=False, fancy=False, meta=source[:0, :0])  # type: ignore[no-untyped-call]
    return lazy_array


class _LayerSource:
    """An array-like adapter that reads a window of one layer for each slice that Dask requests."""

    ndim = 2

    def __init__(self, read_window: Any, layer: str, window: Window) -> None:
        self.read_window = read_window
        self.layer = layer
        self.window = window
        self.shape = window[3], window[2]
        self.dtype = read_window(*window[:2], 1, 1)[layer].dtype
        # Read the last cell, so that a `window` outside the baked bounds fails here and not on a worker.
        read_window(window[0] + window[2] - 1, window[1] + window[3] - 1, 1, 1)

    def __getitem__(self, index: tuple[slice | int, ...]) -> NDArray[Any]:
        import numpy as np

        selections = [
            range(length)[selection]
            for length, selection in zip(self.shape, (*index, slice(None)), strict=False)
        ]
        rows, columns = (
            range(selection, selection + 1) if isinstance(selection, int) else selection
            for selection in selections
        )
        shape = [len(selection) for selection in selections if isinstance(selection, range)]
        if not rows or not columns:
            return np.empty(shape, self.dtype)
        (top, bottom), (left, right) = (
            sorted((selection[0], selection[-1])) for selection in (rows, columns)
        )
        block = self.read_window(
            self.window[0] + left, self.window[1] + top, right - left + 1, bottom - top + 1
        )
        cells: NDArray[Any] = block[self.layer][:: rows.step, :: columns.step]
        return cells.reshape(shape)


def _resolve_client(client: Client | None) -> Client:
    from distributed import get_client

    return client or get_client()


def _validate_window(window: Window) -> Window:
    x, y, width, height = map(operator.index, window)
    if min(width, height) < 1:
        raise RequestError(f"`window` size {width}x{height} is invalid: expected at least 1x1")
    return x, y, width, height


def _get_world_bounds(generator: Generator) -> Window:
    width, height = generator.size
    if width is None or height is None:
        raise RequestError(f"the world size {generator.size} is endless: pass a finite `size` or a `window`")
    return 0, 0, width, height


def _compute_job_id(generator: Generator, *arguments: object) -> str:
    """Returns a hash of the version, `generator` and `arguments` that identifies the job."""
    text = "\n".join(map(str, (VERSION, *arguments)))
    return hashlib.sha256(generator._packed() + text.encode()).hexdigest()[:16]


def _compute_task_count(cell_count: int, max_tasks: int) -> int:
    """Returns the number of tasks for `cell_count` cells, at most `max_tasks`.

    The task count is high enough to saturate a small cluster, even if each task is then short.
    """
    return max(1, min(max_tasks, max(cell_count // _CELLS_PER_TASK, min(64, cell_count >> 22))))


def _run_tasks(client: Client, task: partial[Path], task_arguments: range) -> list[Path]:
    futures = client.map(task, task_arguments, pure=False)
    try:
        return list(client.gather(futures))  # type: ignore[no-untyped-call]
    finally:
        client.cancel(futures)  # type: ignore[no-untyped-call]


def _bake_shard(
    generator: Generator,
    seed: int | str,
    window: Window,
    shard_count: int,
    shard_directory: Path,
    shard_index: int,
) -> Path:
    shard_path = shard_directory / f"{shard_index}.dlv"
    if shard_path.exists():
        # `resume=True` verifies the existing shard, and regenerates it only if it is corrupt.
        generator.bake(seed, shard_path, window=window, shard=(shard_index, shard_count), resume=True)
    else:
        with tempfile.TemporaryDirectory(dir=shard_directory) as temporary_directory:
            generator.bake(
                seed,
                Path(temporary_directory, shard_path.name),
                window=window,
                shard=(shard_index, shard_count),
            )
            Path(temporary_directory, shard_path.name).replace(shard_path)
    return shard_path


def _write_part(
    generator: Generator,
    seed: int | str,
    count: int,
    part_size: int,
    staging_directory: Path,
    first: int,
    **options: Any,
) -> Path:
    part_directory = staging_directory.with_name(f"{first:0{len(str(count))}}")
    if part_directory.exists() and len(list(part_directory.glob("maps.*"))) < 3:
        shutil.rmtree(part_directory, ignore_errors=True)
    if not part_directory.exists():
        with tempfile.TemporaryDirectory(dir=staging_directory) as temporary_directory:
            partial_directory = Path(temporary_directory, "part")
            partial_directory.mkdir()
            generator.save_batch(
                seed, min(part_size, count - first), partial_directory / "maps.npy", first=first, **options
            )
            try:
                partial_directory.rename(part_directory)
            except OSError:
                # A concurrent run of this task may have created `part_directory` first.
                if not part_directory.exists():
                    raise
    return part_directory / "maps.npy"
