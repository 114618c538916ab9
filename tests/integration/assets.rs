//! Tests loading fields and materials from files and from memory, and building maps from arrays.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use delvegen::formats::Export;
use delvegen::live::{LiveWorld, Options};
use delvegen::store::Bake;
use delvegen::tiles::{TileLayer, Tiler};
use delvegen::{
    Asset, AssetContext, AssetKind, AssetLoader, AssetRequest, BitPlane, ErrorKind, Field, Generator,
    IndexGrid, Map, MapBuilder, MemoryAssets, NumberArray, Point, Recipe, Rect, Result, Source,
};
use png::{BitDepth, ColorType};

use crate::common::*;

const MATERIALS: &str = "material = [
    { name = 'rock', color = '#102030', symbol = '#' },
    { name = 'grass', color = '#00ff00', symbol = ',', solid = false },
    { name = 'ore', color = '#ffcc00', symbol = '*' },
]";
/// The material indices of a map of 3x2 cells.
const INDICES: [u8; 6] = [0, 1, 2, 1, 1, 0];

fn create_options() -> Options {
    Options { background: false, ..Options::default() }
}

fn encode_npy(dtype: &str, is_fortran_order: bool, [height, width]: [u64; 2], data: &[u8]) -> Vec<u8> {
    let order = if is_fortran_order { "True" } else { "False" };
    let header =
        format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({height}, {width}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// Encodes an image of 3x2 pixels.
fn encode_png(color_type: ColorType, depth: BitDepth, data: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 3, 2);
    encoder.set_color(color_type);
    encoder.set_depth(depth);
    encoder.write_header().unwrap().write_image_data(data).unwrap();
    bytes
}

/// Parses a recipe with `tables` and one `load` step, which writes the layer `loaded`.
fn parse_load_recipe(tables: &str, path: &Path, parameters: &str) -> Recipe {
    let path = path.display();
    format!("{tables}\nkeep = ['loaded']\nstep = [{{ op = 'load', path = '{path}', into = 'loaded', {parameters} }}]")
        .parse()
        .unwrap()
}

fn generate_map(recipe: &Recipe) -> Result<Map> {
    Generator::new(recipe)?.generate(1)
}

fn load_path(tables: &str, path: &Path, layer_kind: &str) -> Result<Map> {
    generate_map(&parse_load_recipe(tables, path, &format!("layer_kind = '{layer_kind}'")))
}

fn load_contents(tables: &str, extension: &str, contents: impl AsRef<[u8]>, layer_kind: &str) -> Result<Map> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("input").with_extension(extension);
    fs::write(&path, contents).unwrap();
    load_path(tables, &path, layer_kind)
}

/// Loads `contents` as a field from a file with `extension`, and returns the field's width and values.
fn load_field(extension: &str, contents: impl AsRef<[u8]>) -> (u64, Vec<f32>) {
    let map = load_contents("", extension, contents, "field").unwrap();
    (map.rect().width(), map.field("loaded").unwrap().as_slice().into())
}

fn collect_indices(map: &Map, layer: &str) -> Vec<u8> {
    iter_cells(map.rect()).map(|(x, y)| map.materials(layer).unwrap().get_index(x, y).unwrap()).collect()
}

fn create_field(rect: Rect, get_value: impl Fn(i64, i64) -> f32) -> Field {
    let mut field = Field::new(rect).unwrap();
    for (value, (x, y)) in field.as_mut_slice().iter_mut().zip(iter_cells(rect)) {
        *value = get_value(x, y);
    }
    field
}

fn create_index_grid() -> IndexGrid {
    IndexGrid::new(3, 2, INDICES.into()).unwrap()
}

fn export_layer(map: &Map, layer: &str, path: &Path) {
    Export { layer: Some(layer.into()), ..Export::default() }.save(map, map.rect(), path).unwrap();
}

#[track_caller]
fn assert_error_contains<T>(result: Result<T>, expected: &str) {
    let message = result.err().expect("expected an error").to_string();
    assert!(message.contains(expected), "expected {expected:?} in the error: {message}");
}

#[test]
fn fields_load_from_npy_of_any_dtype_order_and_endianness() {
    let values = [-3i16, 0, 7, 300, -1, 12];
    let expected = (3, values.map(f32::from).to_vec());
    type EncodeFunction = fn(i16) -> Vec<u8>;
    let encoders: [(&str, EncodeFunction); 7] = [
        ("<i2", |value| value.to_le_bytes().into()),
        (">i2", |value| value.to_be_bytes().into()),
        (">i4", |value| i32::from(value).to_be_bytes().into()),
        ("<i8", |value| i64::from(value).to_le_bytes().into()),
        ("<f4", |value| f32::from(value).to_le_bytes().into()),
        (">f4", |value| f32::from(value).to_be_bytes().into()),
        (">f8", |value| f64::from(value).to_be_bytes().into()),
    ];
    for (dtype, encode_value) in encoders {
        for (is_fortran_order, order) in [(false, [0, 1, 2, 3, 4, 5]), (true, [0, 3, 1, 4, 2, 5])] {
            let data = order.map(|index| encode_value(values[index])).concat();
            assert_eq!(
                load_field("npy", encode_npy(dtype, is_fortran_order, [2, 3], &data)),
                expected,
                "{dtype}"
            );
        }
    }
    assert_eq!(load_field("npy", encode_npy("|u1", false, [1, 2], &[9, 255])), (2, vec![9.0, 255.0]));
    assert_eq!(load_field("npy", encode_npy("|b1", false, [1, 2], &[1, 0])), (2, vec![1.0, 0.0]));
    assert_eq!(
        load_field("npy", encode_npy("<f2", false, [1, 2], &[0, 0x38, 0, 0xc0])),
        (2, vec![0.5, -2.0])
    );
}

#[test]
fn fields_load_from_number_tables() {
    for (extension, text) in [
        ("csv", "0.5,-2,1e3\n7,0,0.25\n"),
        ("csv", "0,5;-2;1000\r\n7;0;0,25\r\n"),
        ("csv", "0,500\t-2,000\t1000\n7\t0\t0,250\n"),
        ("csv", ",0,1,2\n0,0.5,-2,1000\n1,7,0,0.25\n"),
        ("txt", "5.0e-01 -2.0e+00 1.0e+03\n7.0e+00 0.0e+00 2.5e-01\n"),
        ("txt", "# heights\n0.5\t-2\t1000\n7\t0\t0.25\n"),
    ] {
        assert_eq!(load_field(extension, text), (3, vec![0.5, -2.0, 1000.0, 7.0, 0.0, 0.25]), "{text}");
    }
}

#[test]
fn consecutive_cells_are_distinguished_from_labels() {
    assert_eq!(load_field("csv", "0,1,2,3\n4,5,6,7\n"), (4, (0..8u8).map(f32::from).collect()));
    assert_eq!(load_field("csv", "0,1,2,3\n0.5,9,9,9\n"), (4, vec![0.5, 9.0, 9.0, 9.0]));
    let text = "0,1,2,3,4,5,6,7\n9,7,7,3,9,9,9,9\n";
    assert_error_contains(load_contents("", "csv", text, "field"), "the first row counts from 0 to 7");
    let text = "0,1,2,3\n0,0,1,1\n";
    let load_indices =
        |tables| collect_indices(&load_contents(tables, "csv", text, "materials").unwrap(), "loaded");
    assert_eq!(load_indices(MATERIALS), [0, 0, 1, 1]);
    assert_eq!(load_indices(&MATERIALS.replace(']', "{ name = 'ice' }]")), [0, 1, 2, 3, 0, 0, 1, 1]);
}

#[test]
fn grey_images_load_as_fields_from_0_to_1() {
    let levels = [0u8, 1, 51, 128, 254, 255];
    let expected = (3, levels.map(|level| f32::from(level) / 255.0).to_vec());
    assert_eq!(load_field("png", encode_png(ColorType::Grayscale, BitDepth::Eight, &levels)), expected);
    let pixels = levels.map(|level| [level; 3]).concat();
    assert_eq!(load_field("png", encode_png(ColorType::Rgb, BitDepth::Eight, &pixels)), expected);
    let levels = [0u16, 1, 255, 256, 40000, 65535];
    let image = encode_png(ColorType::Grayscale, BitDepth::Sixteen, &levels.map(u16::to_be_bytes).concat());
    assert_eq!(load_field("png", image), (3, levels.map(|level| f32::from(level) / 65535.0).to_vec()));
}

#[test]
fn materials_load_by_index_name_symbol_and_color() {
    let pixels = INDICES.map(|index| [[0x10, 0x20, 0x30], [0, 0xff, 0], [0xff, 0xcc, 0]][usize::from(index)]);
    let transposed = [0i32, 1, 1, 1, 2, 0].map(i32::to_be_bytes);
    for (extension, contents) in [
        ("npy", encode_npy("|u1", false, [2, 3], &INDICES)),
        ("npy", encode_npy(">i4", true, [2, 3], &transposed.concat())),
        ("csv", "0,1,2\n1,1,0\n".into()),
        ("csv", "rock,grass,ore\ngrass,grass,rock\n".into()),
        ("txt", "#,*\n,,#\n".into()),
        ("txt", "012\n110\n".into()),
        ("png", encode_png(ColorType::Rgb, BitDepth::Eight, &pixels.concat())),
    ] {
        let map = load_contents(MATERIALS, extension, contents, "materials").unwrap();
        assert_eq!((map.rect().width(), collect_indices(&map, "loaded")), (3, INDICES.into()), "{extension}");
    }
}

#[test]
fn exported_layers_load_unchanged() {
    let directory = tempfile::tempdir().unwrap();
    let mut recipe = load_recipe("mine-world", &["size=130x70"]);
    recipe.keep.push("depth".into());
    let generator = Generator::new(&recipe).unwrap();
    let map = generator.generate(1).unwrap();
    let get_path = |extension| directory.path().join("export").with_extension(extension);
    let load_layer = |extension, parameters| {
        let mut load_recipe = parse_load_recipe("", &get_path(extension), parameters);
        load_recipe.materials = recipe.materials.clone();
        generate_map(&load_recipe).unwrap()
    };
    Bake::new(&generator, 1).run(get_path("dlv")).unwrap();
    for extension in ["npy", "csv", "txt", "png", "dlv"] {
        if extension != "dlv" {
            export_layer(&map, "material", &get_path(extension));
        }
        let loaded = load_layer(extension, "layer_kind = 'materials'");
        assert_eq!(collect_indices(&loaded, "loaded"), collect_indices(&map, "material"), "{extension}");
    }
    for (extension, tolerance) in [("npy", 0.0), ("csv", 0.0), ("png", 0.6 / 65535.0), ("dlv", 0.0)] {
        if extension != "dlv" {
            export_layer(&map, "depth", &get_path(extension));
        }
        let loaded = load_layer(extension, "layer_kind = 'field'");
        assert_eq!(loaded.rect(), map.rect());
        let pairs =
            loaded.field("loaded").unwrap().as_slice().iter().zip(map.field("depth").unwrap().as_slice());
        for (actual, expected) in pairs {
            assert!(
                (actual - expected).abs() <= tolerance,
                "{extension}: the loaded value is {actual}, expected {expected} +- {tolerance}"
            );
        }
    }
}

#[test]
fn saved_materials_load_with_edits_and_match_by_name() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("game.dls");
    let text = format!(
        "{MATERIALS}\nkeep = ['floor', 'material']\nstep = [{{ op = 'load', path = 'a', layer_kind = 'materials' }}]"
    );
    let assets = MemoryAssets::new().with_asset("a", create_index_grid());
    let mut world =
        LiveWorld::new(&text.parse::<Recipe>().unwrap().with_asset_loader(assets), 1, create_options())
            .unwrap();
    world.build(Point::new(0, 1), 2).unwrap();
    world.save(&path).unwrap();
    let reordered = "material = [{ name = 'ore' }, { name = 'rock' }, { name = 'grass', solid = false }]";
    assert_eq!(
        collect_indices(&load_path(reordered, &path, "materials").unwrap(), "loaded"),
        [1, 2, 0, 0, 2, 1]
    );
    let renamed = reordered.replace("ore", "gold");
    assert_error_contains(load_path(&renamed, &path, "materials"), "the material `ore` is unknown");
}

#[test]
fn invalid_values_are_reported_with_their_position() {
    let nan = encode_npy("<f4", false, [1, 2], &[1.0, f32::NAN].map(f32::to_le_bytes).concat());
    let inexact = encode_npy("<i4", false, [1, 2], &[1 << 24, (1 << 24) + 1].map(i32::to_le_bytes).concat());
    let mut pixels = [9; 18];
    pixels[12] = 255;
    let colored = encode_png(ColorType::Rgb, BitDepth::Eight, &pixels);
    for (extension, contents, layer_kind, expected_message) in [
        ("npy", nan, "field", "\"nan\" (at [0, 1]) cannot be read as a field"),
        ("npy", inexact, "field", "16777217 (at [0, 1]) cannot be read as a field"),
        ("csv", "1,2\n3,1e39\n".into(), "field", "(line 2, column 2) cannot be read as a field"),
        ("csv", "1,2,3\n4,,6\n".into(), "field", "\"\" (line 2, column 2) cannot be read as a field"),
        ("csv", "987,\"1,234\"\n".into(), "field", "\"1,234\" is ambiguous: expected 1234 or 1.234"),
        ("csv", "1,2,3\n4,5\n".into(), "field", "line 2 has 2 cells"),
        (
            "png",
            colored.clone(),
            "field",
            "(x = 1, y = 1) cannot be read as a field: expected an opaque grey",
        ),
        ("png", colored, "materials", "\"#090909\" (x = 0, y = 0) is not a material"),
        ("txt", "#,\n#?\n".into(), "materials", "\"?\" (line 2, column 2) is not a material"),
        (
            "csv",
            "0,3\n".into(),
            "materials",
            "3 (line 1, column 2) is not a material: expected an index from 0 to 2",
        ),
        ("csv", "0,1.5\n".into(), "materials", "1.5 (line 1, column 2) is not a material"),
    ] {
        assert_error_contains(load_contents(MATERIALS, extension, contents, layer_kind), expected_message);
    }
    let result = load_contents(&MATERIALS.replace('*', "#"), "txt", "#,\n", "materials");
    assert_error_contains(result, "is ambiguous: both `rock` and `ore`");
    assert_error_contains(load_contents("size = [4, 4]", "csv", "1,2\n", "field"), "size = [2, 1]");
}

#[test]
fn source_layer_selects_among_several_layers() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("fields.dlv");
    let steps = "[{ op = 'noise', into = 'a' }, { op = 'noise', id = 'other', into = 'b' }]";
    let generator = create_generator(&format!("size = [70, 9]\nkeep = ['a', 'b']\nstep = {steps}"), &[]);
    Bake::new(&generator, 1).run(&path).unwrap();
    let load_layer = |parameters| generate_map(&parse_load_recipe("", &path, parameters));
    let loaded = load_layer("layer_kind = 'field', source_layer = 'b'").unwrap();
    assert_eq!(loaded.field("loaded").unwrap(), generator.generate(1).unwrap().field("b").unwrap());
    assert_error_contains(
        load_layer("layer_kind = 'field'"),
        "`source_layer` is missing: expected one of a, b",
    );
    assert_error_contains(load_layer("layer_kind = 'field', source_layer = 'c'"), "no layer named `c`");
    assert_error_contains(load_layer("source_layer = 'a'"), "no layer named `a` that is a plane");
    assert_error_contains(load_layer("layer_kind = 'materials'"), "has no layer that is a");
    assert_error_contains(load_layer("layer_kind = 'field', floor_values = [1]"), "`floor_values` is set");
    let recipe = parse_load_recipe("", "a.csv".as_ref(), "source_layer = 'a'");
    assert_error_contains(generate_map(&recipe), "has only one layer");
}

#[test]
fn windows_of_loaded_field_equal_whole_map() {
    let rect = Rect::new(0, 0, 700, 300);
    let get_height = |x: i64, y: i64| ((x * 31 + y * 17) % 101) as f32 / 100.0;
    let steps = "[{ op = 'load', path = 'a', layer_kind = 'field' }, { op = 'threshold', from = 'height' }, { op = 'automaton' }]";
    // The origin of an asset's rectangle is ignored.
    let field = create_field(Rect::new(-9, 5, 700, 300), |x, y| get_height(x + 9, y - 5));
    let recipe = load_recipe(&format!("keep = ['floor', 'height']\nstep = {steps}"), &[])
        .with_asset_loader(MemoryAssets::new().with_asset("a", field));
    let generator = Generator::new(&recipe).unwrap();
    let full_map = generator.generate(1).unwrap();
    assert!(full_map.field("height").unwrap() == &create_field(rect, get_height));
    let world = LiveWorld::new(&recipe, 1, create_options()).unwrap();
    let mut renderer = generator.renderer();
    for window in rect.tiles(131, 77).chain([Rect::new(-20, -20, 90, 50), Rect::new(650, 280, 99, 99)]) {
        let overlap = window.intersect_rect(rect);
        let expected = collect_cell_bits(&full_map, overlap);
        assert!(
            collect_cell_bits(renderer.window(1, window).unwrap(), overlap) == expected,
            "window {window} differs from the full map"
        );
        let chunk = world.read(window, &["floor"], false).unwrap();
        let crop_floor = |map: &Map| map.floor().unwrap().crop_to_rect(overlap).unwrap();
        assert!(
            crop_floor(&chunk) == crop_floor(&full_map),
            "the live world's floor differs from the full map in {window}"
        );
    }
}

#[test]
fn memory_assets_equal_npy_files() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npy");
    let rect = Rect::new(0, 0, 3, 2);
    let bits = INDICES.map(|index| index.min(1));
    let large = [1 << 24, (1 << 24) + 1, 0, 0, (1 << 24) + 1, 0].map(i64::to_be_bytes).concat();
    let cases: [(&str, Vec<u8>, Option<Asset>); 4] = [
        ("|b1", bits.into(), Some(parse_plane("#.. ..#").into())),
        ("|u1", INDICES.into(), Some(create_index_grid().into())),
        (
            "<f4",
            INDICES.map(|index| f32::from(index).to_le_bytes()).concat(),
            Some(create_field(rect, |x, y| INDICES[(3 * y + x) as usize].into()).into()),
        ),
        (">i8", large, None),
    ];
    let mut map_count = 0;
    for (dtype, data, asset) in cases {
        for parameters in [
            "layer_kind = 'plane'",
            "floor_values = [0]",
            "floor_values = [16777217]",
            "layer_kind = 'field'",
            "layer_kind = 'materials'",
        ] {
            let recipe = parse_load_recipe(MATERIALS, &path, parameters);
            let get_cells =
                |recipe: &Recipe| generate_map(recipe).ok().map(|map| collect_cell_bits(&map, rect));
            fs::write(&path, encode_npy(dtype, false, [2, 3], &data)).unwrap();
            let expected = get_cells(&recipe);
            fs::remove_file(&path).unwrap();
            map_count += usize::from(expected.is_some());
            let array = NumberArray::from_bytes("a", dtype, &[2, 3], 0, &data).unwrap();
            let asset_loader = asset.clone().map(|asset| MemoryAssets::new().with_asset(&path, asset));
            for loader in [MemoryAssets::new().with_array(&path, array)].into_iter().chain(asset_loader) {
                assert_eq!(
                    get_cells(&recipe.clone().with_asset_loader(loader)),
                    expected,
                    "{dtype}, {parameters}"
                );
            }
        }
    }
    assert_eq!(map_count, 12);
}

#[test]
fn packed_assets_can_be_replaced() {
    let recipe = parse_load_recipe("", "sketch".as_ref(), "floor_values = [1]");
    let create_assets = |name, text| MemoryAssets::new().with_asset(name, parse_plane(text));
    assert_error_contains(recipe.clone().pack_assets(create_assets("skech", ".#")), "did you mean `skech`");
    let packed = recipe.pack_assets(create_assets("sketch", ".#")).unwrap();
    let restored = Recipe::from_bytes(&packed.to_bytes().unwrap()).unwrap();
    for (name, expected) in [("sketch", "#.."), ("sk", ".#")] {
        let map = generate_map(&restored.clone().pack_assets(create_assets(name, "#..")).unwrap()).unwrap();
        assert_eq!(map.plane("loaded").unwrap(), &parse_plane(expected));
    }
}

#[test]
fn saves_contain_all_kinds_and_detect_changed_assets() {
    let directory = tempfile::tempdir().unwrap();
    let get_path = |name| directory.path().join(name);
    let recipe_text = format!(
        "{MATERIALS}\nkeep = ['floor', 'material', 'height', 'zone']\nstep = [
            {{ op = 'load', id = 'a', path = 'materials.csv', layer_kind = 'materials' }},
            {{ op = 'load', id = 'b', path = 'heights.csv', layer_kind = 'field' }},
            {{ op = 'load', id = 'c', path = 'zone.txt', into = 'zone' }},
        ]"
    );
    fs::write(get_path("recipe.toml"), recipe_text).unwrap();
    let files = [
        ("materials.csv", "0,1,2\n1,1,0\n", "2,1,2\n1,1,0\n"),
        ("heights.csv", "0.5,1,2\n9,4,5\n", "0.25,1,2\n9,4,5\n"),
        ("zone.txt", "..#\n###\n", ".##\n###\n"),
    ];
    for (name, text, _) in files {
        fs::write(get_path(name), text).unwrap();
    }
    let create_world =
        || LiveWorld::new(&Recipe::read(get_path("recipe.toml")).unwrap(), 1, create_options()).unwrap();
    let mut world = create_world();
    world.dig(Point::new(2, 1)).unwrap();
    let save = world.snapshot().to_bytes().unwrap();
    for (name, text, changed_text) in files {
        fs::write(get_path(name), changed_text).unwrap();
        assert_error_contains(create_world().load_bytes(&save), "the hash of its input maps");
        fs::write(get_path(name), text).unwrap();
        create_world().load_bytes(&save).unwrap();
    }
    directory.close().unwrap();
    let reopened = LiveWorld::open_bytes(&save, create_options()).unwrap();
    let map = reopened.read(Rect::new(0, 0, 3, 2), &["floor", "material"], false).unwrap();
    assert_eq!(map.floor().unwrap(), &parse_plane("#.# ..."));
    assert_eq!(collect_indices(&map, "material"), [0, 1, 2, 1, 1, 1]);
    // A live world does not store `height` or `zone`, so they are generated from the saved recipe.
    let map = Generator::new(reopened.get_recipe())
        .unwrap()
        .select_outputs(&["height", "zone"], false)
        .unwrap()
        .generate(1)
        .unwrap();
    assert_eq!(map.field("height").unwrap().as_slice(), [0.5, 1.0, 2.0, 9.0, 4.0, 5.0]);
    assert_eq!(map.plane("zone").unwrap(), &parse_plane("..# ###"));
}

#[test]
fn saves_detect_reshaped_assets() {
    let create_world = |width, height| {
        let assets =
            MemoryAssets::new().with_asset("a", IndexGrid::new(width, height, INDICES.into()).unwrap());
        let text = format!("{MATERIALS}\nstep = [{{ op = 'load', path = 'a', layer_kind = 'materials' }}]");
        LiveWorld::new(&load_recipe(&text, &[]).with_asset_loader(assets), 1, create_options()).unwrap()
    };
    let save = create_world(3, 2).snapshot().to_bytes().unwrap();
    assert_error_contains(create_world(2, 3).load_bytes(&save), "the save has a different recipe");
}

/// Returns the same asset for every request, and records each request with the number of materials.
#[derive(Debug)]
struct RecordingLoader {
    asset: Asset,
    requests: Arc<Mutex<Vec<(AssetRequest, usize)>>>,
}

impl AssetLoader for RecordingLoader {
    fn load_asset(&self, request: &AssetRequest, context: AssetContext<'_>) -> Result<Asset> {
        self.requests.lock().unwrap().push((request.clone(), context.materials.len()));
        Ok(self.asset.clone())
    }
}

#[test]
fn custom_loader_receives_requests_and_is_validated() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let load_asset = |asset: Asset, layer_kind: &str| {
        let parameters = format!("layer_kind = '{layer_kind}', source_layer = 'top'");
        let loader = RecordingLoader { asset, requests: requests.clone() };
        generate_map(&parse_load_recipe(MATERIALS, "pak/a".as_ref(), &parameters).with_asset_loader(loader))
    };
    assert_eq!(
        collect_indices(&load_asset(create_index_grid().into(), "materials").unwrap(), "loaded"),
        INDICES
    );
    let expected_request = AssetRequest {
        path: "pak/a".into(),
        kind: AssetKind::Materials,
        source_layer: Some("top".into()),
        ..AssetRequest::default()
    };
    assert_eq!(requests.lock().unwrap()[0], (expected_request, 3));
    let infinite = create_field(Rect::new(0, 0, 3, 2), |x, y| 1.0 / (x - 2 * y - 1) as f32);
    assert_error_contains(load_asset(infinite.into(), "field"), "the value at x = 1, y = 0 is inf");
    assert_error_contains(
        load_asset(parse_plane("#.").into(), "field"),
        "the asset is a plane: expected a field",
    );
    assert_error_contains(
        load_asset(IndexGrid::new(1, 1, vec![3]).unwrap().into(), "materials"),
        "expected 0 to 2",
    );
    assert_error_contains(load_asset(IndexGrid::new(0, 2, vec![]).unwrap().into(), "materials"), "0x2 cells");
}

#[test]
fn built_maps_tile_and_export_like_generated_maps() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("map.tmx");
    for (preset, has_materials) in [("cave", false), ("mine-world", true)] {
        let mut recipe = load_recipe(preset, &["size=90x70"]);
        recipe.set_theme("snow").unwrap();
        let generated = Generator::new(&recipe).unwrap().generate(7).unwrap();
        let builder = MapBuilder::new(&recipe);
        let with_floor =
            |builder: MapBuilder| builder.with_layer("floor", generated.floor().unwrap().clone());
        let builders = if has_materials {
            let grid = IndexGrid::new(90, 70, collect_indices(&generated, "material")).unwrap();
            let builder = builder.with_layer("material", grid);
            vec![with_floor(builder.clone()), builder]
        } else {
            vec![with_floor(builder)]
        };
        let compute_tiles = |map: &Map| {
            let tiles = Tiler::new(map).unwrap().tiles(map, map.rect()).unwrap();
            TileLayer::ALL.map(|layer| tiles.get_layer(layer).to_vec())
        };
        let export_tmx = |map: &Map| {
            Export::default().save(map, map.rect(), &path).unwrap();
            fs::read_to_string(&path).unwrap()
        };
        for builder in builders {
            assert!(compute_tiles(&builder.clone().build_map(8).unwrap()) != compute_tiles(&generated));
            let built = builder.build_map(7).unwrap();
            assert_eq!(built.layers().count(), generated.layers().count());
            assert!(
                compute_tiles(&built) == compute_tiles(&generated),
                "{preset}: the tiles of the built and generated maps differ"
            );
            assert!(
                export_tmx(&built) == export_tmx(&generated),
                "{preset}: the .tmx exports of the built and generated maps differ"
            );
        }
    }
}

#[test]
fn map_builder_rejects_invalid_layers() {
    let builder = MapBuilder::new(&MATERIALS.parse().unwrap());
    let with_floor = |text| builder.clone().with_layer("floor", parse_plane(text));
    let create_array = |dtype, bytes: &[u8]| NumberArray::from_bytes("a", dtype, &[2, 3], 0, bytes).unwrap();
    let nan = create_field(Rect::new(0, 0, 1, 1), |_, _| f32::NAN);
    for (builder, expected_message) in [
        (builder.clone(), "at least one layer"),
        (with_floor("#.").with_layer("floor", parse_plane("#.")), "that no other layer has"),
        (with_floor("#.").with_layer("zone", parse_plane("# .")), "`zone` = 1x2 cells"),
        (builder.clone().with_layer("floor", create_index_grid()), "expected a plane"),
        (builder.clone().with_layer("floor", BitPlane::default()), "0x0 cells"),
        (builder.clone().with_layer("height", nan), "`height` is invalid: the value at x = 0, y = 0 is NaN"),
        (MapBuilder::default().with_layer("material", create_index_grid()), "x = 2, y = 0 is 2"),
        (with_floor("#.# .##").with_layer("material", create_index_grid()), "\"grass\" at x = 1, y = 1"),
        (with_floor("#.. ..#").with_layer("material", create_index_grid()), "\"ore\" at x = 2, y = 0"),
        (builder.clone().with_array("floor", create_array("|u1", &INDICES)), "one other value for floor"),
        (
            builder.clone().with_array("material", create_array("|i1", &[0, 0, 255, 0, 0, 0])),
            "-1 (at [0, 2])",
        ),
    ] {
        let result = builder.build_map(1);
        assert_eq!(
            result.as_ref().err().map(|error| error.kind()),
            Some(ErrorKind::Request),
            "{expected_message}"
        );
        assert_error_contains(result, expected_message);
    }
    assert_error_contains(IndexGrid::new(2, 2, vec![0; 3]), "expected 4 bytes");
    assert_error_contains(NumberArray::from_bytes("a", "<f4", &[2, 3], 0, &[0; 23]), "at least 24 bytes");
}
