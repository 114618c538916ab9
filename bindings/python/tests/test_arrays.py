"""Tests arrays as the assets of a recipe and as the layers of a map."""

import pickle

import delvegen
import numpy as np
import pytest
from delvegen import Generator, LiveWorld, Map

MATERIALS = [{"name": "rock"}, {"name": "grass", "solid": False}, {"name": "ore"}]
INDICES = np.random.default_rng(1).integers(0, 3, (5, 70))


def create_recipe(path="a.npy", **parameters):
    step = {"op": "load", "path": path, "into": "loaded", **parameters}
    return {"material": MATERIALS, "keep": ["loaded"], "step": [step]}


def load_cells(recipe, **options):
    """Returns the layer `loaded` as nested lists, or the exception type if `delvegen.Error` is raised."""
    try:
        return Generator(recipe, **options).generate(1)["loaded"].tolist()
    except delvegen.Error as error:
        return type(error)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "<u4", "<i8", ">u8", "<f2", ">f4", "<f8"])
def test_arrays_load_like_npy_files(dtype, tmp_path):
    path, cells = str(tmp_path / "a.npy"), INDICES.astype(dtype)
    for array in cells, np.asfortranarray(cells), cells[::-1, ::3], np.broadcast_to(cells[0], (4, 70)):
        for parameters, expected in [
            ({}, array.tolist() if dtype == "?" else delvegen.FileError),
            ({"floor_values": [1]}, (array == 1).tolist()),
            ({"layer_kind": "field"}, array.tolist()),
            ({"layer_kind": "materials"}, array.tolist()),
        ]:
            np.save(path, array)
            assert load_cells(create_recipe(path, **parameters)) == expected
            assert load_cells(create_recipe(**parameters), assets={"a.npy": array}) == expected


def test_large_numbers_are_exact_or_rejected():
    assets = {"a.npy": np.array([[2**24, 2**24 + 1]])}
    assert load_cells(create_recipe(floor_values=[2**24 + 1]), assets=assets) == [[False, True]]
    with pytest.raises(delvegen.Error, match=r"16777217 \(at \[0, 1\]\) cannot be read as a field"):
        Generator(create_recipe(layer_kind="field"), assets=assets)
    assets = {"a.npy": np.array([[0, 1e-60]])}
    assert load_cells(create_recipe(), assets=assets) == [[False, True]]


def test_generator_with_assets_pickles_bakes_and_saves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sketch, heights = INDICES.copy(), np.linspace(-5, 5, INDICES.size, dtype="f4").reshape(INDICES.shape)
    steps = [
        {"op": "load", "path": "sketch.npy", "layer_kind": "materials"},
        {"op": "load", "id": "heights", "path": "heights", "layer_kind": "field"},
    ]
    recipe = {"material": MATERIALS, "keep": ["floor", "material", "height"], "step": steps}
    generator = Generator(recipe, assets={"sketch.npy": sketch, "heights": heights})
    sketch[:] = 0
    generator = pickle.loads(pickle.dumps(generator))
    generator.bake(1, "world.dlv")
    LiveWorld(generator, 1).save("game.dls")
    LiveWorld.open("world.dlv").save("baked.dls")
    expected_tiles = generator.generate(1).tiles("wall")
    for source in delvegen.World("world.dlv"), LiveWorld.open("game.dls"), LiveWorld.open("baked.dls"):
        window = source.window(0, 0, 70, 5)
        assert np.array_equal(window["material"], INDICES) and np.array_equal(window["floor"], INDICES == 1)
        assert np.array_equal(window.tiles("wall"), expected_tiles)
    assert np.array_equal(delvegen.World("world.dlv").window(0, 0, 70, 5)["height"], heights)
    derived_map = Generator(generator, assets={"heights": -heights}).generate(1)
    assert np.array_equal(derived_map["height"], -heights) and np.array_equal(
        derived_map["material"], INDICES
    )


def test_map_from_arrays_tiles_and_exports_like_generated_map(tmp_path):
    generated_map = Generator("mine-world", size=(90, 70), theme="snow").generate("text")
    generated_map.save(tmp_path / "a.tmx")
    expected_text = (tmp_path / "a.tmx").read_text()
    for layers in generated_map, {"material": generated_map["material"].astype(">i8")}:
        built_map = Map.from_arrays(
            layers, materials=generated_map.materials("material"), theme="snow", seed="text"
        )
        assert built_map.rect == (0, 0, 90, 70)
        assert np.array_equal(built_map.tiles("wall"), generated_map.tiles("wall"))
        built_map.save(tmp_path / "a.tmx")
        assert (tmp_path / "a.tmx").read_text() == expected_text


def test_map_from_arrays_infers_layer_kinds():
    layers = {
        "zone": INDICES == 2,
        "height": INDICES / 4,
        "material": INDICES,
        "floor": (INDICES == 1) * 255.0,
    }
    built_map = Map.from_arrays(layers, materials=MATERIALS)
    assert [built_map[name].dtype for name in layers] == [bool, np.float32, np.uint8, bool]
    for name, expected in (layers | {"floor": INDICES == 1}).items():
        assert np.array_equal(built_map[name], expected)
    assert str(Map.from_arrays({"floor": [[0, 1], [1, 1]]})) == "#.\n..\n"


@pytest.mark.parametrize(
    ("layers", "options", "expected_message"),
    [
        ({}, {}, "at least one layer"),
        ({"floor": [1, 0]}, {}, r"`floor` = an array of shape \[2\]"),
        ({"floor": np.zeros((0, 3))}, {}, r"shape \[0, 3\]"),
        ({"floor": [["a"]]}, {}, "dtype <U1"),
        ({"height": [[1j]]}, {}, "dtype <c16"),
        ({"height": np.ma.masked_equal([[1.0, -9999]], -9999)}, {}, "masked elements"),
        ({"height": [[np.nan]]}, {}, "nan"),
        ({"floor": INDICES}, {}, "one other value for floor"),
        ({"floor": [[1]], "height": [[1.0, 2.0]]}, {}, "2x1 cells"),
        ({"material": [[257]]}, {"materials": MATERIALS}, "257 .* is not a material"),
        ({"material": [[0]]}, {"materials": [{"nam": "rock"}]}, "did you mean `name`"),
        ({"floor": [[1]]}, {"theme": "snw"}, "did you mean `snow`"),
    ],
)
def test_map_from_arrays_rejects_invalid_arguments(layers, options, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        Map.from_arrays(layers, **options)
