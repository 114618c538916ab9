//! Benchmarks autotiling, and compares each export of a 4096x4096 map with its encoder alone, on one thread.
//!
//! The encoder receives the final values, which are read from the exported file, and writes them with the
//! same settings.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use delvegen::formats::Export;
use delvegen::picture::{Coloring, Overlay, Picture, Zoom};
use delvegen::tiles::Tiler;
use delvegen::{Generator, Map, Recipe, Rect, Size};
use quick_xml::events::Event;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAP_SIDE: u64 = 4096;

/// Returns the minimum duration of 3 runs of `job`, in seconds.
fn measure_seconds(mut job: impl FnMut()) -> f64 {
    let measure_once = |_| {
        let start = Instant::now();
        job();
        start.elapsed().as_secs_f64()
    };
    (0..3).map(measure_once).fold(f64::INFINITY, f64::min)
}

fn generate_map(preset: &str, extra_layers: &[&str]) -> Map {
    let mut recipe = Recipe::preset(preset).unwrap();
    recipe.size = Size::new(MAP_SIDE, MAP_SIDE);
    recipe.keep.extend(extra_layers.iter().map(|&layer| layer.into()));
    Generator::new(&recipe).unwrap().generate(1).unwrap()
}

fn benchmark_tiling(maps: &[(&str, Map)]) {
    let print_time_per_cell = |name: &str, seconds: f64| {
        println!("| {name} | {:.3} |", seconds * 1e9 / (MAP_SIDE * MAP_SIDE) as f64)
    };
    println!("| job | ns a cell |\n| --- | --: |");
    for step in [
        "op='autotile', set='sides'",
        "op='autotile', set='blob'",
        "op='autotile', set='dual'",
        "op='variants'",
    ] {
        let text = format!(
            "size=[{MAP_SIDE}, {MAP_SIDE}]\nkeep=['out']\nstep=[{{op='fill'}}, {{id='timed', into='out', {step}}}]"
        );
        let mut renderer = Generator::new(&text.parse().unwrap()).unwrap().renderer();
        print_time_per_cell(step, measure_seconds(|| _ = black_box(renderer.generate(1).unwrap())));
    }
    for (name, map) in maps {
        let tiler = Tiler::new(map).unwrap();
        let world = Generator::preset(name).unwrap().world(1);
        print_time_per_cell(
            &format!("four tile layers of `{name}`"),
            measure_seconds(|| _ = black_box(tiler.tiles(map, map.rect()).unwrap())),
        );
        let compute_chunk_tiles = || {
            for chunk in Rect::new(0, 0, MAP_SIDE / 8, MAP_SIDE / 8).tiles(16, 16) {
                black_box(tiler.tiles(&world, chunk).unwrap());
            }
        };
        print_time_per_cell(
            "the same in 16x16 chunks, including generation",
            measure_seconds(compute_chunk_tiles) * 64.0,
        );
    }
}

type Encoder = Box<dyn Fn(&mut BufWriter<File>)>;

fn create_png_encoder(path: &Path, is_drawn: bool) -> Encoder {
    let mut reader = png::Decoder::new(BufReader::new(File::open(path).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    let info = reader.info().clone();
    Box::new(move |writer| {
        let mut encoder = png::Encoder::with_info(writer, info.clone()).unwrap();
        encoder.set_compression(png::Compression::Fast);
        if info.bit_depth != png::BitDepth::Sixteen {
            encoder.set_deflate_compression(png::DeflateCompression::Level(1 + u8::from(is_drawn)));
            encoder.set_filter(png::Filter::NoFilter);
        }
        encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
    })
}

fn create_tmx_encoder(path: &Path) -> Encoder {
    let text = fs::read_to_string(path).unwrap();
    let mut reader = quick_xml::Reader::from_str(&text);
    let mut events = Vec::new();
    while let Some(event) = reader.read_event().ok().filter(|event| *event != Event::Eof) {
        let mut gids = Vec::new();
        let end_offset = reader.buffer_position() as usize;
        if let Event::Text(data) = &event
            && let Ok(compressed) = BASE64_STANDARD.decode(text[end_offset - data.len()..end_offset].trim())
        {
            let _ = flate2::read::ZlibDecoder::new(&compressed[..]).read_to_end(&mut gids);
        }
        events.push((event.into_owned(), gids));
    }
    Box::new(move |writer| {
        for (event, gids) in &events {
            if gids.is_empty() {
                quick_xml::Writer::new(&mut *writer).write_event(event.borrow()).unwrap();
            } else {
                let text = base64::write::EncoderWriter::new(&mut *writer, &BASE64_STANDARD);
                flate2::write::ZlibEncoder::new(text, flate2::Compression::new(2)).write_all(gids).unwrap();
            }
        }
    })
}

/// A JSON value that stores long arrays as `Vec<u16>`, which serde serializes faster than `Value`.
#[derive(Serialize)]
#[serde(untagged)]
enum PackedJson {
    Ids(Vec<u16>),
    List(Vec<PackedJson>),
    Object(std::collections::BTreeMap<String, PackedJson>),
    Other(Value),
}

fn pack_json(value: Value) -> PackedJson {
    match value {
        Value::Array(items) if items.len() as u64 == MAP_SIDE * MAP_SIDE => {
            PackedJson::Ids(Vec::deserialize(Value::Array(items)).unwrap())
        }
        Value::Array(items) if items.len() < 10 && items.first().is_some_and(Value::is_object) => {
            PackedJson::List(items.into_iter().map(pack_json).collect())
        }
        Value::Object(members) => {
            PackedJson::Object(members.into_iter().map(|(key, value)| (key, pack_json(value))).collect())
        }
        other => PackedJson::Other(other),
    }
}

fn create_json_encoder<T: Serialize + 'static>(document: T) -> Encoder {
    Box::new(move |writer| serde_json::to_writer(writer, &document).unwrap())
}

/// The fields that account for most of the size of an LDtk project.
#[derive(Serialize, Deserialize)]
struct LdtkProject {
    levels: Vec<LdtkLevel>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LdtkLevel {
    layer_instances: Vec<LdtkLayerInstance>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LdtkLayerInstance {
    int_grid_csv: Vec<u8>,
    grid_tiles: Vec<LdtkTile>,
    entity_instances: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
struct LdtkTile {
    px: [u32; 2],
    src: [u32; 2],
    f: u8,
    t: u16,
    d: [u32; 1],
    a: u8,
}

fn create_encoder(path: &Path, export: &Export) -> Encoder {
    let read_bytes = || fs::read(path).unwrap();
    match path.extension().unwrap().to_str().unwrap() {
        "png" => create_png_encoder(path, export.picture != Picture::default()),
        "tmx" => create_tmx_encoder(path),
        "ldtk" => create_json_encoder(serde_json::from_slice::<LdtkProject>(&read_bytes()).unwrap()),
        _ => create_json_encoder(pack_json(serde_json::from_slice(&read_bytes()).unwrap())),
    }
}

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let name_filter =
        std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let maps = [
        ("cave-world", generate_map("cave-world", &[])),
        ("dungeon-world", generate_map("dungeon-world", &[])),
        ("overworld", generate_map("overworld", &["height"])),
    ];
    if "tiling".contains(&name_filter) {
        benchmark_tiling(&maps);
    }
    let create_layer_export = |name: &str| Export { layer: Some(name.into()), ..Export::default() };
    let create_picture_export = |coloring, overlays: &[Overlay]| Export {
        picture: Picture { coloring, zoom: Some(Zoom::Enlarge(1)), overlays: overlays.into() },
        ..Export::default()
    };
    let mut jobs = vec![
        (0, "plain.png", Export::default()),
        (2, "biome.png", create_layer_export("biome")),
        (2, "height.png", create_layer_export("height")),
        (0, "regions.png", create_picture_export(Coloring::Region, &[])),
        (1, "rooms.png", create_picture_export(Coloring::Room, &[])),
        (
            1,
            "overlays.png",
            create_picture_export(Coloring::Layer, &[Overlay::Links, Overlay::Doors, Overlay::Entities]),
        ),
        (0, "tiles.png", create_picture_export(Coloring::Tiles, &[])),
    ];
    for map in [0, 1] {
        jobs.extend(
            ["map.tmx", "map.tmj", "map.ldtk", "map.json"].map(|name| (map, name, Export::default())),
        );
        jobs.extend([
            (map, "tiles.json", Export { tiles: true, ..Export::default() }),
            (map, "geometry.json", Export { geometry: true, ..Export::default() }),
        ]);
    }
    println!(
        "\n| map | file | MB | export, ms | encoder alone, ms | ratio |\n| --- | --- | --: | --: | --: | --: |"
    );
    for (index, name, export) in jobs.into_iter().filter(|(_, name, _)| name.contains(&name_filter)) {
        let directory = tempfile::tempdir().unwrap();
        let (preset, map) = &maps[index];
        // Each run writes a new file, so that no measurement includes the deletion of an old file.
        let mut paths = (0..).map(|run_index| directory.path().join(format!("{run_index}{name}")));
        let export_seconds = measure_seconds(|| export.save(map, map.rect(), paths.next().unwrap()).unwrap());
        let path = directory.path().join(format!("0{name}"));
        let encode = create_encoder(&path, &export);
        let megabytes = path.metadata().unwrap().len() as f64 / 1e6;
        let encoder_seconds = measure_seconds(|| {
            encode(&mut BufWriter::with_capacity(1 << 17, File::create(paths.next().unwrap()).unwrap()))
        });
        println!(
            "| `{preset}` | {name} | {megabytes:.1} | {:.0} | {:.0} | {:.2} |",
            export_seconds * 1e3,
            encoder_seconds * 1e3,
            export_seconds / encoder_seconds
        );
    }
}
