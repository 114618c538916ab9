"""Tests the kernels against SciPy on arrays with various memory layouts and dtypes."""

import numpy as np
import pytest
from delvegen import kernels
from scipy import ndimage

CELLS = np.random.default_rng(1).random((70, 260)) < 0.6
LAYOUTS = [
    CELLS,
    np.asfortranarray(CELLS),
    CELLS[::-1, ::-2],
    (CELLS * 256).astype(">i4"),
    np.where(CELLS, 0.5, -0.0),
    CELLS * np.int8(-128),
    np.broadcast_to(CELLS[0], (9, 260)),
    CELLS[:9, :9].tolist(),
]


@pytest.mark.parametrize("cells", LAYOUTS)
def test_kernels_match_scipy_for_each_memory_layout(cells):
    floor = np.asarray(cells) != 0
    assert np.array_equal(kernels.automaton(cells), ndimage.median_filter(floor, 3, mode="constant"))
    (labels, stats), (expected, _) = kernels.regions(cells), ndimage.label(floor)
    areas = np.bincount(expected.ravel())
    assert np.array_equal(labels, expected) and np.array_equal(stats[:, 4], areas[1:])
    assert np.array_equal(kernels.cull(cells, 5), floor & (areas[expected] >= 5))
    assert np.array_equal(kernels.keep_largest(cells), expected == areas[1:].argmax() + 1)
    assert ndimage.label(kernels.connect(cells, 1))[1] == 1 and kernels.measure(cells)["regions"] == len(
        stats
    )
    sides = ndimage.correlate(1 - floor, [[0, 8, 0], [1, 0, 4], [0, 2, 0]], mode="constant", cval=1)
    assert np.array_equal(kernels.autotile(cells, "sides"), sides * ~floor)
    assert kernels.rectangles(cells)[:, 2:].prod(axis=1).sum() == floor.sum() and len(
        kernels.outlines(cells)
    ) == len(stats)


def test_distances_paths_and_visibility_are_consistent():
    floor = kernels.keep_largest(CELLS)
    start = kernels.nearest_floor(floor, (0, 0))
    distances, reached = kernels.distances(floor, np.array([start])), np.zeros_like(floor)
    reached[start[::-1]] = True
    assert np.array_equal(distances <= 9, ndimage.binary_dilation(reached, iterations=9, mask=floor))
    assert np.array_equal(np.isfinite(distances), floor) and np.array_equal(
        kernels.flood(CELLS, start), floor
    )
    y, x = np.argwhere(floor)[-1]
    assert len(kernels.Pathfinder(floor, moves="four").path(start, (x, y))) == distances[y, x] + 1
    visible = kernels.field_of_view(floor, start, 20) & floor
    assert (
        all(kernels.line_of_sight(floor, start, (x, y)) for y, x in np.argwhere(visible))
        and visible.sum() > 1
    )


def test_out_may_alias_input_and_noise_is_seamless():
    floor = CELLS.copy()
    assert kernels.automaton(floor, iterations=2, out=floor) is floor
    assert np.array_equal(floor, kernels.automaton(kernels.automaton(CELLS)))
    combined = np.zeros((40, 90), np.float32)
    for x in 0, 45:
        kernels.noise(1, (x - 45, 0, 45, 40), kind="simplex", out=combined[:, x : x + 45])
    assert (
        np.array_equal(combined, kernels.noise(1, (-45, 0, 90, 40), kind="simplex")) and combined.std() > 0.05
    )


@pytest.mark.parametrize("cells", [np.zeros(9), np.zeros((0, 9)), np.zeros((2, 2, 3)), [["#", "."]]])
def test_invalid_arrays_are_rejected(cells):
    with pytest.raises(ValueError, match=r"\[height, width\] array"):
        kernels.regions(cells)


def test_block_diagonals_occludes_diagonal_gap():
    floor = np.eye(2, dtype=bool)
    for block_diagonals in [False, True]:
        visible = kernels.field_of_view(floor, (0, 0), 5, block_diagonals=block_diagonals)
        assert visible.tolist() == [[True, True], [True, not block_diagonals]]
        assert (
            kernels.line_of_sight(floor, (0, 0), (1, 1), block_diagonals=block_diagonals) != block_diagonals
        )
