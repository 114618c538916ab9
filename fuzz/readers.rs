//! Fuzzes the reader that the `READER` environment variable selects by file extension, and exercises each
//! input that the reader accepts.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use delvegen::formats::{Export, MapReader, StoredMap, read_scenarios, serialize_features};
use delvegen::kernels::AutomatonRule;
use delvegen::live::{Channel, LiveWorld, Options};
use delvegen::steps::Formula;
use delvegen::store::WorldFile;
use delvegen::tiles::Tiler;
use delvegen::{AssetKind, Generator, Recipe, Rect, Result, Source};

static READER: LazyLock<String> = LazyLock::new(|| {
    std::env::var("READER")
        .expect("the `READER` environment variable must be set to a reader name, such as `toml`")
});
static INPUT_PATH: LazyLock<PathBuf> =
    LazyLock::new(|| tempfile::tempdir().unwrap().keep().join("input").with_extension(&*READER));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = match READER.as_str() {
        "rule" => String::from_utf8_lossy(bytes)
            .parse()
            .map(|rule: AutomatonRule| assert_eq!(rule.to_string().parse().ok(), Some(rule)))
            .map_err(Into::into),
        "toml" => fuzz_recipe(&String::from_utf8_lossy(bytes)),
        "template" => fuzz_template(&String::from_utf8_lossy(bytes)),
        "formula" => fuzz_formula(&String::from_utf8_lossy(bytes)),
        "scen" => read_scenarios(write_input_file(bytes), Rect::new(0, 0, 80, 60)).map(drop),
        "dls" => fuzz_save_file(&patch_checksum(bytes, 12, 16..bytes.len())),
        "dlv" => fuzz_world_file(bytes),
        "record" => fuzz_feature_record(bytes),
        _ => fuzz_map_file(write_input_file(bytes)),
    };
});

fn write_input_file(bytes: &[u8]) -> &'static Path {
    std::fs::write(&*INPUT_PATH, bytes).unwrap();
    &INPUT_PATH
}

/// Returns a copy of `bytes` with the CRC-32 of `checked_range` stored at `offset`. Without this, nearly
/// every mutated input would fail checksum validation.
fn patch_checksum(bytes: &[u8], offset: usize, checked_range: std::ops::Range<usize>) -> Vec<u8> {
    let mut patched = bytes.to_vec();
    if let Some((checksum_field, payload)) = patched.get_mut(offset..offset + 4).zip(bytes.get(checked_range))
    {
        checksum_field.copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    }
    patched
}

fn get_corner_window(source: &dyn Source) -> Rect {
    let origin = source.get_bounds().get_origin();
    Rect::new(origin.x, origin.y, 70, 20).intersect_rect(source.get_bounds())
}

fn exercise_source(source: &dyn Source) -> Result<()> {
    let metadata = source.get_metadata()?;
    let window = get_corner_window(source);
    for (layer, _) in metadata.layers() {
        Export { layer: Some(layer.into()), ..Export::default() }.print_layer(
            source,
            window,
            std::io::sink(),
        )?;
    }
    serialize_features(&*source.read(window, &[], true)?)?;
    Tiler::new(source)?.tiles(source, window).map(drop)
}

fn is_large_world(path: &Path) -> bool {
    WorldFile::open(path).is_ok_and(|world| world.get_rect().count_cells() > 1 << 20)
}

fn fuzz_map_file(path: &Path) -> Result<()> {
    let _ = MapReader::with_floor_values(["1", ".", "#ffffff"]).open_map(path);
    for kind in [AssetKind::Field, AssetKind::Materials] {
        // A world file can describe more cells than fit in the fuzzer's memory limit.
        if !is_large_world(path)
            && let Ok(asset) = MapReader::default().read_asset(path, kind, None)
        {
            assert_eq!(asset.get_kind(), kind);
        }
    }
    let map = StoredMap::open_file(path)?;
    let _ = exercise_source(&map);
    if let StoredMap::World(world) = &map {
        world.verify_integrity()?;
    }
    map.count_regions("floor").map(drop)
}

fn fuzz_world_file(bytes: &[u8]) -> Result<()> {
    let header_length = bytes.get(16..20).map_or(0, |field| u32::from_le_bytes(field.try_into().unwrap()));
    fuzz_map_file(write_input_file(&patch_checksum(bytes, 20, 24..header_length as usize)))
}

/// Replaces the only feature record of a valid world file with `record`, and reads the result.
fn fuzz_feature_record(record: &[u8]) -> Result<()> {
    let valid_file = include_bytes!("../tests/fixtures/level.dlv");
    let index_offset = (0..valid_file.len())
        .step_by(4096)
        .find(|&offset| valid_file[offset..offset + 8] == (offset as u64 + 24).to_le_bytes())
        .unwrap();
    let [len, checksum] = [record.len() as u32, crc32fast::hash(record)].map(u32::to_le_bytes);
    let end = ((index_offset + 24 + record.len()) as u64).to_le_bytes();
    let path = INPUT_PATH.with_extension("dlv");
    std::fs::write(&path, [&valid_file[..index_offset + 8], &len, &checksum, &end, record].concat()).unwrap();
    fuzz_map_file(&path)
}

fn fuzz_save_file(bytes: &[u8]) -> Result<()> {
    let mut world = LiveWorld::open_bytes(bytes, Options { background: false, ..Options::default() })?;
    let window = get_corner_window(&world);
    world.fill(window, Channel::Stage, &mut [0; 70 * 20])?;
    world.blast(window.get_origin(), 9, 40)?;
    world.load_bytes(&world.snapshot().to_bytes()?).unwrap();
    exercise_source(&world)
}

fn fuzz_recipe(text: &str) -> Result<()> {
    let recipe: Recipe = text.parse()?;
    // Recipes that reference files are skipped, because a fuzzed path could name any file on this machine.
    if recipe.iter_file_paths().next().is_none() {
        let generator = Generator::new(&recipe)?;
        generator.explain_plan(None);
        recipe.to_toml()?.parse::<Recipe>().unwrap();
        // Large worlds are skipped, because generating a valid large world can exceed the fuzzer's timeout.
        if generator.get_whole_rect()?.count_cells() <= 100 * 100 {
            exercise_source(&generator.world(1))?;
        }
    }
    Ok(())
}

fn fuzz_formula(expression: &str) -> Result<()> {
    let inputs: Recipe = "size=['endless', 'endless']\nkeep=['height']\nvariables.gain=2.5\n\
                          step=[{op='noise'}, {op='threshold'}]"
        .parse()?;
    let generator =
        Generator::new(&inputs.step(Formula { expression: expression.into(), ..Formula::default() }))?;
    let map = generator.window(1, Rect::new(1 << 60, -1, 9, 3)).unwrap();
    assert!(map.field("height")?.as_slice().iter().all(|value| value.abs() <= 1e9));
    Ok(())
}

fn fuzz_template(cells: &str) -> Result<()> {
    let rooms = format!(
        "{{op='rooms', count=3, templates=[{{name='a', markers={{C='chest'}}, cells='''{}'''}}]}}",
        cells.replace('\'', "")
    );
    let recipe: Recipe = format!(
        "size=[60, 40]\nfallback.tries=2\nstep=[{rooms}, {{op='link'}}, {{op='corridors'}}, {{op='doors'}}]"
    )
    .parse()?;
    let map = Generator::new(&recipe)?.generate(1)?;
    assert_eq!(delvegen::topology::RegionCounter::from_band(map.floor()?).regions, 1);
    Ok(())
}
