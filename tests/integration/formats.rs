//! Tests of the map file readers, with files from delvegen and from other programs.

use delvegen::formats::{self, Export, MapReader, StoredMap};
use delvegen::{BitPlane, Generator, Layer, Recipe, Rect};
use png::ColorType;
use rand::RngExt;

use crate::common::*;

fn read_map(name: &str, bytes: impl AsRef<[u8]>) -> Result<BitPlane, String> {
    read_map_with_floor_values(&[], name, bytes)
}

fn read_map_with_floor_values(
    floor_values: &[&str],
    name: &str,
    bytes: impl AsRef<[u8]>,
) -> Result<BitPlane, String> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), bytes).unwrap();
    let reader = MapReader::with_floor_values(floor_values.iter().copied());
    reader.read_floor(directory.path().join(name)).map_err(|error| error.to_string())
}

fn encode_utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn create_sample_plane() -> BitPlane {
    parse_plane(".## ..#")
}

fn encode_sample_png(color_type: ColorType, pixels: &[u8]) -> Vec<u8> {
    encode_png([3, 2], color_type, pixels)
}

fn encode_png([width, height]: [u32; 2], color_type: ColorType, pixels: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(color_type);
    encoder.write_header().unwrap().write_image_data(pixels).unwrap();
    bytes
}

/// Encodes an RGBA PNG with the size of `floor` at `scale` pixels per cell, where `get_pixel` returns the
/// colour of each pixel.
fn render_plane_png(floor: &BitPlane, scale: u64, mut get_pixel: impl FnMut(i64, i64) -> [u8; 4]) -> Vec<u8> {
    let rect = Rect::new(0, 0, floor.rect().width() * scale, floor.rect().height() * scale);
    let pixels: Vec<u8> = iter_cells(rect).flat_map(|(x, y)| get_pixel(x, y)).collect();
    encode_png([rect.width() as u32, rect.height() as u32], ColorType::Rgba, &pixels)
}

fn encode_npy(dtype: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn every_format_round_trips() {
    let directory = tempfile::tempdir().unwrap();
    let mut rng = create_rng(1);
    for _ in 0..40 {
        let plane = generate_random_plane(&mut rng);
        for name in ["a.png", "a.map", "a.npy", "a.txt", "a b é.CSV"] {
            crate::common::save_plane(&plane, directory.path().join(name)).unwrap();
            assert_eq!(
                read_map(name, std::fs::read(directory.path().join(name)).unwrap()).unwrap().to_string(),
                plane.to_string()
            );
        }
    }
}

#[test]
fn format_variants_parse_to_same_map() {
    let floats: Vec<u8> =
        [0.5f32, 0.0, -0.0, 0.5, 0.5, 0.0].iter().flat_map(|value| value.to_be_bytes()).collect();
    let red = [250, 90, 90];
    let navy = [0, 0, 90];
    let transparent = [0; 4];
    let black = [0, 0, 0, 255];
    let half_floats: Vec<u8> =
        [0x3c00u16, 0, 0x8000, 0x3c00, 0x3c00, 0].iter().flat_map(|bits| bits.to_le_bytes()).collect();
    let files: Vec<(&str, Vec<u8>)> = vec![
        ("a.npy", encode_npy("<f2", "False", "(2, 3)", &half_floats)),
        ("a.map", encode_utf16("type octile\r\nheight 2\r\nwidth 3\r\nmap\r\nE@@\r\nS.@\r\n")),
        ("a.txt", encode_utf16(".##\r\n..#\r\n")),
        ("a.txt", ".##\r..#\r".into()),
        ("a.txt", "    .## \n    ..# \n".into()),
        ("a.txt", "100\n110\n".into()),
        ("a.txt", "1.0e+00 0.0e+00 0.0e+00\n1.0e+00 1.0e+00 0.0e+00\n".into()),
        ("a.csv", encode_utf16("1\t0\t0\r\n1\t1\t0\r\n")),
        ("a.csv", b"H\xf6hle, level 1\r1;0;0\r1;1;0\r".into()),
        ("a.csv", "sep=;\n1;0;0\n1;1;0\n".into()),
        ("a.csv", "My map,,\n,,\na,b,c\n1,0,0\n1,1,0\n".into()),
        ("a.csv", ",0,1,2\n0,1,0,0\n1,1,1,0\n".into()),
        ("a.csv", "y,3,4,5\n7,1,0,0\n8,1,1,0\n".into()),
        ("a.csv", ",a,b,c\n0,1,0,0\n1,1,1,0\n".into()),
        ("a.csv", ",,,\n,1,0,0\n,1,1,0\n".into()),
        ("a.csv", "1,,\n1,1,\n".into()),
        ("a.csv", ".,#,#\n.,.,#\n".into()),
        ("a.csv", "1   0  0\n 1  1  0\n".into()),
        ("a.map", "type octile\r\nwidth 3\r\nHeight  2\r\n\r\nmap\r\nGTW\r\n.S@".into()),
        ("a.txt", "\u{feff}\r\n.##  \r\n..#\r\n\r\n".into()),
        ("a.csv", "\u{feff}1;0;0\r\n1;1;0\r\n;;\r\n".into()),
        ("a.csv", "1,0;0,0;0,0\n1,0;1,0;0,0".into()),
        ("a.csv", "\"1\", 0, 0,\nTRUE,1.0,false".into()),
        ("a.csv", "1\t0\t0\n1\t1\t0".into()),
        ("a.csv", "1.0e+00 0.0e+00 0.0e+00\n1 1 0\n".into()),
        ("a.npy", encode_npy("|u1", "True", "(2, 3)", &[7, 7, 0, 7, 0, 0])),
        ("a.npy", encode_npy(">f4", "False", "(2, 3)", &floats)),
        ("a.png", encode_sample_png(ColorType::Grayscale, &[1, 0, 0, 1, 1, 0])),
        ("a.png", encode_sample_png(ColorType::Grayscale, &[255, 0, 10, 245, 200, 0])),
        ("a.png", encode_sample_png(ColorType::Rgb, &[red, navy, navy, red, red, navy].concat())),
        (
            "a.png",
            encode_sample_png(
                ColorType::Rgba,
                &[transparent, black, black, transparent, transparent, black].concat(),
            ),
        ),
    ];
    for (index, (name, bytes)) in files.into_iter().enumerate() {
        assert_eq!(read_map(name, bytes), Ok(create_sample_plane()), "file {index}");
    }
}

#[test]
fn invalid_or_ambiguous_files_return_specific_errors() {
    let encode_floats =
        |values: [f32; 3]| encode_npy("<f4", "False", "(1, 3)", bytemuck::cast_slice(&values));
    let files: Vec<(&str, Vec<u8>, &str)> = vec![
        ("a.map", "type octile-corner\nheight 1\nwidth 1\nmap\n3".into(), "the type `octile-corner`"),
        ("a.txt", "Level one\n.##\n..#".into(), "line 1 is a title"),
        ("a.txt", "###\n# #\n###".into(), "`floor_values`"),
        ("a.txt", ".##\n ..#".into(), "indented differently"),
        (
            "a.csv",
            "-1,-1,7\n-1,7,7".into(),
            "-1 (line 1, column 1), 7 (line 1, column 3). If the table has a header",
        ),
        ("a.csv", "1,O,0\n1,1,0".into(), "\"O\" (line 1, column 2)"),
        ("a.csv", "nan,nan,nan\n1,1,1\n1,0,1".into(), "\"nan\" (line 1, column 1)"),
        ("a.csv", "1,0,0\n1,1\n".into(), "line 2 has 2 cells"),
        ("a.npy", encode_floats([0.0, 0.1, 0.7]), "0 (at [0, 0]), 0.1 (at [0, 1]), 0.7 (at [0, 2])"),
        ("a.npy", encode_floats([0.0, f32::NAN, 0.0]), "\"nan\""),
        ("a.npy", encode_npy("|i1", "False", "(1, 2)", &[255, 1]), "-1 (at [0, 0]), 1"),
        (
            "a.png",
            encode_sample_png(ColorType::Grayscale, &[0, 254, 205, 0, 254, 0]),
            "\"#cdcdcd\" (x = 2, y = 0)",
        ),
        (
            "a.map",
            "type octile\nheight 3\nwidth 3\nmap\n...\n...".into(),
            "specifies 3x3 cells, but the grid has 3x2",
        ),
        ("a.map", "height 1\nwidth 2\nmap\n.x".into(), "line 4, column 2"),
        ("a.txt", ".##\n.#".into(), "line 2 has 2 cells"),
        ("a.txt", ".##\n.@#".into(), "line 2, column 2"),
        ("a.txt", "\n".into(), "no cells"),
        ("a.csv", "0,1,2\n1,1,0".into(), "line 1, column 3"),
        ("a.npy", encode_npy("|b1", "False", "(1, 2, 3)", &[0; 6]), "[height, width]"),
        ("a.npy", encode_npy("|b1", "False", "(20000, 30000)", &[0; 6]), "truncated"),
        ("a.npy", encode_npy("<U1", "False", "(1, 1)", &[0; 4]), "numbers"),
        ("a.png", encode_sample_png(ColorType::Grayscale, &[255, 0, 128, 128, 128, 0]), "`floor_values`"),
        ("a.png", "not a picture".into(), "PNG"),
        ("a.bmp", Vec::new(), "extension"),
    ];
    for (name, bytes, expected) in files {
        let message = read_map(name, bytes).unwrap_err();
        assert!(
            message.contains(name) && message.contains(expected),
            "expected {name:?} and {expected:?} in the error: {message}"
        );
    }
}

#[test]
fn spaces_and_empty_cells_parse_as_wall() {
    for (name, text, expected) in [
        ("a.txt", "#.#  \n #.# \n  #.#\n", "#.### ##.## ###.#"),
        ("a.txt", "  ###\n###.#\n\n#.#\n", "##### ###.# ##### #.###"),
        ("a.txt", "#.#  \n #.# \n   \n", "#.### ##.##"),
        ("a.txt", "     \n #.# \n", "##### ##.##"),
        ("a.csv", "1,1,1\n,,\n1,1,1\n", "... ### ..."),
        ("a.txt", ",,,\n,,,\n", "... ..."),
        ("a.csv", ",0,1,2\n0,1,0,1\n", ".#."),
        ("a.csv", ",0\n0,1\n1,0\n", ". #"),
        ("a.csv", "1,1,\n1,1,\n", ".. .."),
        ("a.csv", "1,0,1\n,,\n1,,1\n", ".#. ### .#."),
        ("a.csv", "0,1,2,3\n1,0,0,1\n", ".##."),
        ("a.csv", "0,1,0\n1,0,0\n2,1,1\n3,0,1\n", ".# ## .. #."),
    ] {
        assert_eq!(read_map(name, text), Ok(parse_plane(expected)), "{text:?}");
    }
}

#[test]
fn floor_values_override_detection_in_every_format() {
    let red = [255, 0, 0, 255];
    let blue = [0, 0, 255, 255];
    let transparent = [9, 9, 9, 0];
    let heights =
        encode_npy("<f4", "False", "(2, 3)", bytemuck::cast_slice(&[0.1f32, 0.0, 0.2, -3.0, 0.1, f32::NAN]));
    let files: [(&str, Vec<u8>, &[&str]); 7] = [
        ("a.csv", "-1,7,7\n-1,-1,9".into(), &["-1"]),
        ("a.csv", "grass,rock,rock\n,grass,rock".into(), &["grass", ""]),
        ("a.txt", "@XX\n @X".into(), &["@", " "]),
        ("a.map", "height 2\nwidth 3\nmap\nW..\nWW@".into(), &["W"]),
        ("a.npy", heights, &["0.1", "-3"]),
        ("a.png", encode_sample_png(ColorType::Grayscale, &[205, 0, 254, 205, 205, 0]), &["205"]),
        (
            "a.png",
            encode_sample_png(ColorType::Rgba, &[red, blue, blue, transparent, red, blue].concat()),
            &["#FF0000", "transparent"],
        ),
    ];
    for (name, bytes, floor_values) in files {
        assert_eq!(
            read_map_with_floor_values(floor_values, name, &bytes),
            Ok(create_sample_plane()),
            "{name} with {floor_values:?}"
        );
        assert!(
            read_map_with_floor_values(&["42"], name, &bytes)
                .unwrap_err()
                .contains("no cell has any of `floor_values`")
        );
    }
}

#[test]
fn first_data_row_is_not_parsed_as_header() {
    for (text, expected) in
        [("X,X,X\n0,0,0\n", "### ..."), ("X,Y\n0,0\nY,0\n", "## .. #."), ("1,2,3,4\n0,0,0,0\n", "#### ....")]
    {
        assert_eq!(read_map_with_floor_values(&["0"], "a.csv", text), Ok(parse_plane(expected)), "{text:?}");
    }
}

#[test]
fn dark_floor_round_trips_and_inverted_symbols_are_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let [picture_path, text_path] = ["a.png", "a.txt"].map(|name| directory.path().join(name));
    let materials = "material = [{ name = 'rock', symbol = '1', color = '#ffffff' }, \
                     { name = 'ground', solid = false, symbol = '0', color = '#101010' }]";
    let steps = "step = [{ op = 'fill' }, { op = 'paint', material = 'rock' }]";
    let map = create_generator(
        &format!("size = [20, 10]\nkeep = ['material', 'floor']\n{materials}\n{steps}"),
        &[],
    )
    .generate(1)
    .unwrap();
    let mut export = Export { layer: Some("material".into()), ..Export::default() };
    export.picture.zoom = Some(delvegen::picture::Zoom::Enlarge(2));
    export.save_files(&map, map.rect(), &[&picture_path, &text_path]).unwrap();
    let expected = BitPlane::from_fn(Rect::new(0, 0, 40, 20), |x, y| map.floor().unwrap().get(x / 2, y / 2));
    assert_eq!(formats::read_floor(picture_path).unwrap(), expected.unwrap());
    let loader = load_recipe(&format!("{materials}\nstep = [{{ op = 'load', path = {text_path:?} }}]"), &[]);
    assert!(Generator::new(&loader).unwrap_err().to_string().contains("ambiguous"));
}

#[test]
fn two_tone_images_are_thresholded_and_others_are_rejected() {
    let floor = generate_floor(&create_generator("cave", &["size=48x28"]), 1);
    let mut rng = create_rng(3);
    for wall_color in [[0, 0, 0], [255, 165, 0], [255, 255, 255]] {
        let get_pixel =
            |x, y| [wall_color[0], wall_color[1], wall_color[2], if floor.get(x, y) { 0 } else { 255 }];
        assert_eq!(
            read_map("a.png", render_plane_png(&floor, 1, get_pixel)).as_ref(),
            Ok(&floor),
            "{wall_color:?}"
        );
    }
    // `marker` is the colour of an optional block of 3x3 pixels in the top-left corner.
    for (marker, noise) in [None, Some([255, 0, 0]), Some([255, 255, 0]), Some([140; 3])]
        .into_iter()
        .flat_map(|marker| [(marker, 0), (marker, 14)])
    {
        let get_pixel = |x, y| {
            let color =
                marker.filter(|_| x < 3 && y < 3).unwrap_or([if floor.get(x, y) { 215 } else { 55 }; 3]);
            let offset = rng.random_range(-noise..=noise);
            let [red, green, blue] = color.map(|level: u8| level.saturating_add_signed(offset));
            [red, green, blue, 255]
        };
        match (read_map("a.png", render_plane_png(&floor, 1, get_pixel)), marker) {
            (Ok(actual), None) => assert_eq!(actual, floor),
            (Err(message), Some(_)) => {
                assert!(message.contains("ambiguous"), "expected \"ambiguous\" in the error: {message}")
            }
            (result, _) => {
                panic!("unexpected result for `marker` = {marker:?}, `noise` = {noise}: {result:?}")
            }
        }
    }
    let gradient = render_plane_png(&floor, 1, |x, _| [5 * x as u8, 0, 0, 255]);
    assert!(
        read_map_with_floor_values(&["#000000"], "a.png", gradient)
            .unwrap_err()
            .contains("more than 32 colours")
    );
    // A 3x3 box filter antialiases the edges.
    let count_floor = |x: i64, y: i64| {
        iter_cells(Rect::new(x - 1, y - 1, 3, 3))
            .filter(|&(x, y)| floor.get(x.div_euclid(8), y.div_euclid(8)))
            .count() as u8
    };
    let blurred = read_map(
        "a.png",
        render_plane_png(&floor, 8, |x, y| {
            [28 * count_floor(x, y), 28 * count_floor(x, y), 28 * count_floor(x, y), 255]
        }),
    )
    .unwrap();
    assert_eq!(blurred, BitPlane::from_fn(blurred.rect(), |x, y| count_floor(x, y) > 4).unwrap());
}

#[test]
fn exported_cells_and_materials_round_trip() {
    let directory = tempfile::tempdir().unwrap();
    for (preset, layer) in
        [("halls", "cells"), ("dungeon-keys", "cells"), ("strata", "material"), ("island", "biome")]
    {
        let mut recipe = load_recipe(preset, &[]);
        recipe.keep = vec!["floor".into(), layer.into()];
        let map = Generator::new(&recipe).unwrap().generate(1).unwrap();
        let [picture_path, text_path] = ["a.png", "a.txt"].map(|name| directory.path().join(name));
        Export { layer: Some(layer.into()), ..Export::default() }
            .save_files(&map, map.rect(), &[&picture_path, &text_path])
            .unwrap();
        assert_eq!(&formats::read_floor(picture_path).unwrap(), map.floor().unwrap(), "{preset}");
        // The text format stores no legend, so loading material symbols requires a recipe that declares them.
        let mut loader: Recipe = format!("step = [{{ op = 'load', path = {text_path:?} }}]").parse().unwrap();
        if layer != "cells" {
            assert!(Generator::new(&loader).unwrap_err().to_string().contains("ambiguous"));
            loader.materials = recipe.materials;
        }
        assert_eq!(&generate_floor(&Generator::new(&loader).unwrap(), 1), map.floor().unwrap(), "{preset}");
    }
}

#[test]
fn one_file_loads_with_different_floor_values_after_serialization() {
    let directory = tempfile::tempdir().unwrap();
    let [map_path, recipe_path] = ["walls.csv", "a.toml"].map(|name| directory.path().join(name));
    std::fs::write(&map_path, "-1,-1,7\n-1,7,9").unwrap();
    let text = "keep = ['floor', 'ore']\r\nstep = [{ op = 'load', path = 'walls.csv', floor_values = [-1] }, \
                { op = 'load', id = 'ore', path = 'walls.csv', floor_values = [9], into = 'ore' }]";
    for bytes in [encode_utf16(text), [b"# H\xf6hle\r", text.as_bytes()].concat()] {
        std::fs::write(&recipe_path, bytes).unwrap();
        let deserialized =
            Recipe::from_bytes(&Recipe::read(&recipe_path).unwrap().to_bytes().unwrap()).unwrap();
        let map = Generator::new(&deserialized).unwrap().generate(1).unwrap();
        assert_eq!(
            [map.floor().unwrap(), map.plane("ore").unwrap()],
            [&parse_plane("..# .##"), &parse_plane("### ##.")]
        );
    }
}

#[test]
fn non_utf8_step_id_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.toml");
    std::fs::write(&path, b"step = [{ op = 'fill', id = 'caf\xe9' }]").unwrap();
    assert!(Recipe::read(path).unwrap_err().to_string().contains("save the file as UTF-8"));
}

#[test]
fn solve_scenarios_handles_water_and_unreachable_goals() {
    let directory = tempfile::tempdir().unwrap();
    let [map_path, scenario_path] = ["a.map", "a.scen"].map(|name| directory.path().join(name));
    std::fs::write(&map_path, "type octile\nheight 1\nwidth 7\nmap\n..WWW@.").unwrap();
    let solve_rows = |rows: &[(u8, u8, u8)]| {
        let rows =
            rows.iter().map(|(start, goal, length)| format!("0 a.map 7 1 {start} 0 {goal} 0 {length}\r\n"));
        std::fs::write(&scenario_path, encode_utf16(&format!("version 1\r\n{}", rows.collect::<String>())))
            .unwrap();
        formats::solve_scenarios(
            &MapReader::default(),
            &map_path,
            &scenario_path,
            delvegen::paths::Moves::Octile,
        )
        .unwrap()
    };
    let solved = solve_rows(&[(0, 1, 1), (2, 4, 2), (1, 2, 0), (0, 6, 0)]);
    assert_eq!((solved.lengths, solved.warning), (vec![1.0, 2.0, f64::INFINITY, f64::INFINITY], None));
    let warning = solve_rows(&[(0, 1, 1), (0, 1, 5), (0, 6, 6)]).warning.unwrap();
    assert!(
        warning.starts_with("2 of 3 rows")
            && warning.ends_with("line 3 has 5, not 1.00000000; line 4 has 6, not inf")
    );
}

#[test]
fn failed_export_preserves_existing_file() {
    let directory = tempfile::tempdir().unwrap();
    let [world_path, output_path] = ["w.dlv", "out.npy"].map(|name| directory.path().join(name));
    delvegen::store::Bake::new(&create_generator("cave", &[]), 1).run(&world_path).unwrap();
    let mut bytes = std::fs::read(&world_path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(&world_path, bytes).unwrap();
    std::fs::write(&output_path, "old").unwrap();
    let result = formats::Export::default().save(
        &StoredMap::open_file(&world_path).unwrap(),
        Rect::new(0, 0, 9, 9),
        &output_path,
    );
    assert!(matches!(result, Err(delvegen::Error::Corrupt { .. })));
    assert_eq!(std::fs::read(&output_path).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 2);
}

#[test]
fn layers_round_trip_through_strided_buffers() {
    use delvegen::{BitPlane, Buffer, Rect};
    let mut rng = create_rng(5);
    for_each_simd_level(|| {
        for plane in (0..100).map(|_| generate_random_plane(&mut rng)) {
            let rect = plane.rect();
            let width = plane.rect().width() as usize;
            let mut bytes = vec![7; (width + 3) * rect.height() as usize];
            Layer::Plane(&plane)
                .copy_to_buffer(Buffer { bytes: &mut bytes, stride: width + 3, flip_y: true })
                .unwrap();
            for (y, row) in rect.ys().rev().zip(bytes.chunks(width + 3)) {
                assert!(rect.xs().map(|x| u8::from(plane.get(x, y))).chain([7; 3]).eq(row.iter().copied()));
            }
            let rows = bytes
                .chunks(width + 3)
                .rev()
                .map(|row| row[..width].iter().map(|byte| byte * 200).collect::<Vec<_>>());
            assert_eq!(BitPlane::from_rows(rect, rows).unwrap(), plane);
            assert!(
                Layer::Plane(&plane).copy_to_buffer(&mut bytes[..rect.count_cells() as usize - 1]).is_err()
            );
        }
    });
    let window = Rect::new(-5, -9, 2300, 2000);
    let map = create_generator("step = [{ op = 'fill' }]", &[]).window(1, window).unwrap();
    let mut bytes = vec![7; window.count_cells() as usize];
    map.layer("floor")
        .unwrap()
        .copy_to_buffer(Buffer { bytes: &mut bytes, stride: 0, flip_y: true })
        .unwrap();
    assert_eq!(&BitPlane::from_rows(window, bytes.chunks(2300).rev()).unwrap(), map.floor().unwrap());
}
