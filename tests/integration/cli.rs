//! Tests of the command-line interface: its output files, messages and exit statuses.
#![cfg(feature = "cli")]

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::*;

struct CliFixture(TempDir);

impl CliFixture {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Runs `delvegen` with the arguments in `command_line`. Returns the exit status, standard output and
    /// standard error.
    fn run_command(&self, command_line: &str) -> (i32, String, String) {
        let output = Command::new(env!("CARGO_BIN_EXE_delvegen"))
            .current_dir(&self.0)
            .args(command_line.split(' '))
            .output()
            .unwrap();
        let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), decode_utf8(output.stdout), decode_utf8(output.stderr))
    }

    fn run_successfully(&self, command_line: &str) -> String {
        let (status, stdout, stderr) = self.run_command(command_line);
        assert_eq!(status, 0, "{command_line}: {stderr}");
        stdout
    }

    fn run_for_json(&self, command_line: &str) -> Value {
        serde_json::from_str(&self.run_successfully(command_line)).unwrap()
    }

    fn read_file(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn write_file(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

#[test]
fn bake_check_and_export_match_generate() {
    let cli = CliFixture::new();
    assert!(
        cli.run_successfully("bake cave-world --size 2000x1500 --seed 1 -o w.dlv")
            .contains("3.00 million cells")
    );
    let report = cli.run_for_json("check w.dlv --json");
    let floor_cell_count = generate_floor(&create_generator("cave-world", &["size=2000x1500"]), 1).count();
    assert_eq!(
        ["width", "height", "floor_cells", "regions"].map(|key| report[key].as_u64().unwrap()),
        [2000, 1500, floor_cell_count, 1]
    );
    cli.run_successfully("export w.dlv --window -3,700,900x90 -o a.png -o a.npy -o a.txt -o a.csv");
    cli.run_successfully("generate cave-world --size 2000x1500 --seed 1 --threads 1 --window -3,700,900x90 -o b.png -o b.npy -o b.txt -o b.csv");
    for extension in ["png", "npy", "txt", "csv"] {
        assert!(
            cli.read_file(&format!("a.{extension}")) == cli.read_file(&format!("b.{extension}")),
            "the .{extension} outputs of `export` and `generate` differ"
        );
    }
}

#[test]
fn random_seed_is_printed_and_reproduces_map() {
    let cli = CliFixture::new();
    let (_, map, stderr) = cli.run_command("generate cave");
    let seed: u64 = stderr.trim().strip_prefix("seed: ").unwrap().parse().unwrap();
    assert_eq!(map, generate_floor(&create_generator("cave", &[]), seed).to_string());
}

#[test]
fn printed_preset_is_valid_recipe_and_load_path_is_relative() {
    let cli = CliFixture::new();
    cli.write_file("maps/mine.toml", &cli.run_successfully("presets hills"));
    cli.run_successfully("generate maps/mine.toml --seed x -o maps/start.png");
    cli.write_file("maps/again.toml", "[[step]]\nop = 'load'\npath = 'start.png'");
    assert_eq!(
        cli.run_successfully("generate maps/again.toml"),
        cli.run_successfully("generate hills --seed x")
    );
}

#[test]
fn bench_explain_and_schema_print_expected_fields() {
    let cli = CliFixture::new();
    let bench = cli.run_for_json("bench cave --json --seconds 0.01");
    let ratio = bench["cells_per_second"].as_f64().unwrap() / bench["maps_per_second"].as_f64().unwrap();
    assert!((ratio - 4800.0).abs() < 0.01 && bench["steps"][4]["id"] == "connect");
    assert!(cli.run_successfully("explain cave-world").contains("halo: 42 cells"));
    assert!(cli.run_successfully("explain terrain-world --layer height").contains("skipped"));
    assert_eq!(
        cli.run_for_json("schema")["properties"]["step"]["items"]["oneOf"][0]["properties"]["wall"]["maximum"],
        1
    );
}

#[test]
fn solve_reproduces_scenario_lengths_and_reports_invalid_line() {
    let cli = CliFixture::new();
    cli.run_successfully("generate room-grid --seed 1 -o a.map");
    cli.run_successfully("scenarios a.map --count 50 --seed 1 -o a.scen");
    let scenario_text = String::from_utf8(cli.read_file("a.scen")).unwrap();
    let lengths: Vec<&str> =
        scenario_text.lines().skip(1).map(|row| row.split('\t').nth(8).unwrap()).collect();
    assert_eq!((lengths.len(), cli.run_successfully("solve a.map a.scen").lines().collect()), (50, lengths));

    cli.write_file("b.txt", "...#.\n.#.#.\n...#.");
    cli.write_file("b.scen", "\u{feff}version 1.0\r\n\r\n1 my b.map 5 3 0 0 2 2 4\r\n0\tb\t5\t3\t0\t0\t4\t0\t0\r\n0 b 5 3 1 1 1 1 0");
    assert_eq!(cli.run_successfully("solve b.txt b.scen"), "4.00000000\ninf\ninf\n");
    for (row, expected_text) in [
        ("0 b 5 3 0 3 1 1 1", "row 3 is out of bounds"),
        ("0 b 3 5 0 0 1 1 1", "3x5 map"),
        ("0 b 5 3 0 0 1 1", "the row has 8 fields"),
    ] {
        cli.write_file("c.scen", &format!("version 1\n\n{row}"));
        let (status, _, stderr) = cli.run_command("solve b.txt c.scen");
        assert!(
            status == 1 && stderr.contains("line 3") && stderr.contains(expected_text),
            "expected status 1, \"line 3\" and {expected_text:?}, got {status}: {stderr}"
        );
    }
    let report = cli.run_for_json("check b.txt --measures --json");
    assert_eq!(["loops", "dead_ends", "path_length"].map(|key| report[key].as_u64().unwrap()), [1, 2, 4]);
}

#[test]
fn batch_manifest_reproduces_maps() {
    let cli = CliFixture::new();
    cli.run_successfully("batch maze --size 21x21 --count 3 --first 7 --seed 1 --scenarios 5 -o maps");
    let manifest = String::from_utf8(cli.read_file("maps/manifest.csv")).unwrap();
    let seed = manifest.lines().nth(2).unwrap().split(',').nth(2).unwrap();
    let summary: Value = serde_json::from_slice(&cli.read_file("maps/manifest.json")).unwrap();
    cli.write_file("again.toml", summary["recipe"].as_str().unwrap());
    cli.run_successfully(&format!("generate again.toml --seed {seed} -o again.map"));
    assert_eq!(cli.read_file("again.map"), cli.read_file("maps/000008.map"));
    assert_eq!(cli.run_successfully("solve maps/000008.map maps/000008.map.scen").lines().count(), 5);
    for layer in ["floor", "material"] {
        cli.run_successfully(&format!("batch mine --count 20 --seed 1 --layer {layer} -o {layer}.npy"));
    }
    assert_eq!(cli.read_file("floor.manifest.csv"), cli.read_file("material.manifest.csv"));
    assert!(cli.run_command("batch maze --count 1 -o maps").2.contains("not empty"));
    assert_eq!(cli.run_command("batch maze --count 1 --unique --first 1 -o a.npy").0, 2);
}

#[test]
fn exit_status_distinguishes_usage_errors_from_runtime_errors() {
    let cli = CliFixture::new();
    cli.write_file("bad.toml", "size = [9, 9]\n\n[[step]]\nop = 'fil'");
    cli.write_file("bad.dlv", "junk");
    for (command_line, expected_status, expected_text) in [
        ("generate bad.toml", 2, "bad.toml:4"),
        ("generate caev", 2, "did you mean `cave`"),
        ("generate cave-world", 2, "--window"),
        ("generate cave --size 9", 2, "WxH"),
        ("generate cave --size 900000x900000", 2, "`bake`"),
        ("generate cave -o a.png -o a.jpg", 2, "jpg"),
        ("generate terrain --layer height -o a.txt", 2, ".npy"),
        ("generate cave --layer flor", 2, "did you mean `floor`"),
        ("bake cave -o a.png", 2, ".dlv"),
        ("generate cave --size 4x4", 1, "smallest size"),
        ("generate cave -o absent/a.png", 1, "absent/a.png"),
        ("check bad.dlv", 1, "not a world file"),
        ("check absent.dlv", 1, "absent.dlv"),
    ] {
        let (status, stdout, stderr) = cli.run_command(command_line);
        assert!(
            status == expected_status && stdout.is_empty() && stderr.contains(expected_text),
            "{command_line}: expected status {expected_status} and {expected_text:?}, got {status}: {stderr}"
        );
    }
    assert_eq!(fs::read_dir(&cli.0).unwrap().count(), 2);
}

#[test]
fn check_and_export_accept_save_files() {
    let cli = CliFixture::new();
    let mut world = delvegen::live::LiveWorld::new(
        &load_recipe("size = [5, 3]\nstep = [{ op = 'fill', wall = 1 }]", &[]),
        7,
        Default::default(),
    )
    .unwrap();
    world.dig(delvegen::Rect::new(1, 1, 3, 1)).unwrap();
    world.save(cli.0.path().join("game.dls")).unwrap();
    let report = cli.run_for_json("check game.dls --json");
    assert_eq!([&report["floor_cells"], &report["regions"], &report["changed_cells"]], [3, 1, 3]);
    cli.run_successfully("export game.dls -o game.txt -o game.tmx");
    assert_eq!(fs::read_to_string(cli.0.path().join("game.txt")).unwrap(), "#####\n#...#\n#####\n");
}

#[test]
fn merge_reports_missing_duplicate_mismatched_and_corrupt_shards() {
    let cli = CliFixture::new();
    for (name, flags) in [
        ("a", "1 --shard 0/4"),
        ("b", "1 --shard 1/4"),
        ("c", "1 --shard 2/4"),
        ("d", "1 --shard 3/4"),
        ("x", "2 --shard 3/4"),
        ("w", "1"),
    ] {
        cli.run_successfully(&format!("bake cave-world --size 1024x1024 --seed {flags} -o {name}.dlv"));
    }
    cli.run_successfully("merge d.dlv b.dlv a.dlv c.dlv -o all.dlv");
    let read_file = |name: &str| fs::read(cli.0.path().join(name)).unwrap();
    let mut corrupt_bytes = read_file("d.dlv");
    corrupt_bytes[9000] ^= 1;
    fs::write(cli.0.path().join("e.dlv"), corrupt_bytes).unwrap();
    for (command_line, expected_status, expected_text) in [
        ("merge a.dlv c.dlv -o all.dlv", 2, "missing: 1/4, 3/4"),
        ("merge a.dlv b.dlv c.dlv d.dlv e.dlv -o all.dlv", 2, "shard 3/4 is repeated: d.dlv, e.dlv"),
        ("merge x.dlv a.dlv b.dlv c.dlv -o all.dlv", 2, "a different seed than a.dlv: x.dlv"),
        ("merge a.dlv w.dlv -o all.dlv", 2, "w.dlv is a complete world file"),
        ("merge a.dlv b.dlv c.dlv e.dlv -o all.dlv", 1, "e.dlv is corrupt"),
        ("merge a.dlv b.dlv c.dlv d.dlv -o a.dlv", 2, "would replace the input"),
        ("bake cave-world --size 1024x1024 --seed 1 --shard 1/4 -o a.dlv", 2, "its own output path"),
        ("bake cave-world --size 1024x1024 --seed 1 --shard 1/4 -o all.dlv", 2, "is a complete world file"),
        ("export a.dlv -o a.png", 2, "is shard 0/4"),
        ("bake cave --shard 0/2 -o a.dlv", 2, "--seed"),
        ("bake cave --seed 1 --shard 2/2 -o a.dlv", 2, "count from 0"),
    ] {
        let (status, _, stderr) = cli.run_command(command_line);
        assert!(
            status == expected_status && stderr.contains(expected_text),
            "{command_line}: expected status {expected_status} and {expected_text:?}, got {status}: {stderr}"
        );
    }
    assert!(read_file("all.dlv") == read_file("w.dlv") && !cli.0.path().join("all.dlv.partial").exists());
}

#[test]
#[cfg(unix)]
fn write_errors_preserve_existing_files_and_broken_pipe_is_ignored() {
    let cli = CliFixture::new();
    let run_in_shell = |command_line: &str| {
        let output = Command::new("sh")
            .current_dir(&cli.0)
            .args(["-c", command_line, env!("CARGO_BIN_EXE_delvegen")])
            .output()
            .unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    for (command, name) in [
        ("generate", "a.txt"),
        ("generate", "a.tmx"),
        ("bake", "a.dlv"),
        ("batch --count 9", "a.npy"),
        ("sheet", "a.png"),
    ] {
        let command_prefix = format!("\"$0\" {command} cave --size 900x900 --seed 1 -o");
        cli.write_file(name, "old");
        let (status, stderr) = run_in_shell(&format!("trap '' XFSZ; ulimit -f 8; {command_prefix} {name}"));
        assert!(
            status == 1 && stderr.contains(name) && stderr.contains("too large"),
            "{command}: expected status 1 and a file size error for {name}, got {status}: {stderr}"
        );
        let (status, stderr) = run_in_shell(&format!("{command_prefix} {name}/{name}"));
        assert!(
            status == 1 && stderr.contains(name),
            "{command}: expected status 1 and an error for {name}, got {status}: {stderr}"
        );
        let (status, stderr) = run_in_shell(&format!("chmod a-w {name}; {command_prefix} {name}"));
        assert!(
            status == 1 && stderr.contains(name) && stderr.contains("read-only"),
            "{command}: expected status 1 and a read-only error for {name}, got {status}: {stderr}"
        );
        assert_eq!(fs::read_to_string(cli.0.path().join(name)).unwrap(), "old");
    }
    assert_eq!(fs::read_dir(&cli.0).unwrap().count(), 5);
    for command in ["generate cave --size 900x900 --seed 1", "schema", "completions zsh"] {
        assert_eq!(run_in_shell(&format!("(\"$0\" {command}; echo $? >&2) | true")).1, "0\n");
    }
}

#[test]
fn output_path_equal_to_input_is_rejected() {
    let cli = CliFixture::new();
    cli.run_successfully("generate cave --seed 1 -o drawn.png -o drawn.npy -o drawn.dlv");
    for (command, name) in
        [("generate", "png"), ("sheet", "png"), ("batch --count 2", "npy"), ("bake", "dlv")]
    {
        let name = format!("drawn.{name}");
        let original_bytes = cli.read_file(&name);
        cli.write_file(
            "load.txt",
            &format!("step = [{{ op = 'load', path = '{name}' }}, {{ op = 'dilate' }}]"),
        );
        for command_line in [
            format!("{command} load.txt --seed 1 -o ./{name}"),
            format!("export {name} --window 0,0,9x9 -o {name}"),
            "generate load.txt --seed 1 -o load.txt".into(),
        ] {
            let (status, _, stderr) = cli.run_command(&command_line);
            assert!(
                status == 2
                    && stderr.contains("choose another path")
                    && cli.read_file(&name) == original_bytes,
                "{command_line}: expected status 2 and an unchanged {name}, got {status}: {stderr}"
            );
        }
    }
}

#[test]
fn solve_warns_when_scenario_lengths_differ() {
    let cli = CliFixture::new();
    cli.run_successfully("batch room-grid --seed 1 --count 2 --scenarios 20 -o set");
    let get_stderr =
        |map_index: u32| cli.run_command(&format!("solve set/00000{map_index}.map set/000000.map.scen")).2;
    assert!(get_stderr(0).is_empty() && get_stderr(1).contains("rows state a length that differs"));
}

#[test]
fn bash_completion_lists_presets_and_themes() {
    let script = CliFixture::new().run_successfully("completions bash");
    assert!(script.contains(" dungeon-keys ") && script.contains("compgen -W \"cave castle"));
}

#[test]
fn frame_path_equal_to_input_is_rejected() {
    let cli = CliFixture::new();
    cli.run_successfully("generate cave --seed 1 -o step-02-dilate.png");
    cli.write_file("a.toml", "step = [{ op = 'load', path = 'step-02-dilate.png' }, { op = 'dilate' }]");
    let (status, _, stderr) = cli.run_command("generate a.toml --seed 1 --frames -o step.png");
    assert!(
        status == 2 && stderr.contains("would replace the input"),
        "expected status 2 and an input overwrite error, got {status}: {stderr}"
    );
    assert_eq!(fs::read_dir(&cli.0).unwrap().count(), 2);
}

#[test]
fn cli_supports_floor_values_value_range_and_warnings() {
    let cli = CliFixture::new();
    cli.write_file("walls.csv", "-1,-1,7\n-1,7,0\n");
    let (status, _, stderr) = cli.run_command("check walls.csv");
    assert!(
        status == 1 && stderr.contains("--floor-values"),
        "expected status 1 and a `--floor-values` hint, got {status}: {stderr}"
    );
    assert_eq!(cli.run_for_json("check walls.csv --json --floor-values -1,0")["floor_cells"], 4);
    cli.run_successfully("export walls.csv --floor-values -1 -o a.txt");
    assert_eq!(cli.read_file("a.txt"), b"..#\n.##\n");
    cli.run_successfully("scenarios walls.csv --floor-values -1 --count 1 --seed 1 -o a.scen");
    assert!(!cli.run_successfully("solve walls.csv a.scen --floor-values -1").contains("inf"));

    cli.write_file("a.toml", "size = [25, 25]\nstep = [{ op = 'fill', wall = 0 }, { op = 'border' }, { op = 'distance', into = 'depth' }]");
    assert_eq!(cli.run_command("generate a.toml --seed 1 --layer depth -o a.png").0, 2);
    cli.run_successfully("generate a.toml --seed 1 --layer depth --value-range -1,12 -o a.png");
    cli.run_successfully("generate a.toml --seed 1 --frames -o a.png");
    for command in
        ["generate -o a.png", "bake -o a.dlv", "batch --count 1 -o a.npy", "sheet --count 1 -o a.png"]
    {
        let (status, _, stderr) = cli.run_command(&format!("{command} cave --seed 1 --level 3"));
        assert!(
            status == 0 && stderr.matches("warning: `level` = 3 has no effect").count() == 1,
            "{command}: expected status 0 and one warning for `level`, got {status}: {stderr}"
        );
    }
}

#[test]
fn adjusted_count_appears_in_stderr_and_report() {
    let cli = CliFixture::new();
    let (_, _, stderr) = cli.run_command("generate rooms --seed 1 --set rooms.count=500 -o a.json");
    let map: Value = serde_json::from_slice(&cli.read_file("a.json")).unwrap();
    let actual = map["rooms"].as_array().unwrap().len();
    assert!(
        stderr.contains(&format!("adjusted: rooms.count: requested 500, actual {actual}\n")),
        "expected an adjustment of `rooms.count` from 500 to {actual} in stderr: {stderr}"
    );
    let expected = serde_json::json!({ "parameter": "rooms.count", "requested": 500, "actual": actual });
    assert!(map["report"]["adjusted"].as_array().unwrap().contains(&expected));
}

#[test]
fn window_bake_reads_loaded_map_for_edge_tiles() {
    let cli = CliFixture::new();
    cli.run_successfully("generate cave --seed 1 -o cave.txt");
    cli.write_file("a.toml", "step = [{ op = 'load', path = 'cave.txt' }]");
    cli.run_successfully("generate a.toml --seed 1 --window 20,20,32x32 --layer tiles.wall -o expected.csv");
    cli.run_successfully("bake a.toml --seed 1 --window 20,20,32x32 -o a.dlv");
    cli.run_successfully("export a.dlv --layer tiles.wall -o actual.csv");
    assert_eq!(cli.read_file("actual.csv"), cli.read_file("expected.csv"));
    assert!(cli.run_command("export a.dlv -o a.tmx -o a.tmx.tiles.png").2.contains("is the atlas of a.tmx"));
}

#[test]
fn batch_can_rerun_after_failing_before_first_map() {
    let cli = CliFixture::new();
    cli.write_file("a.toml", "size = [25, 25]\nkeep = ['depth']\nstep = [{ op = 'fill', wall = 0 }, { op = 'border' }, { op = 'distance', into = 'depth' }]");
    assert_eq!(cli.run_command("batch a.toml --seed 1 --count 3 -o maps").0, 2);
    cli.run_successfully("batch a.toml --seed 1 --count 3 --value-range 0,12 -o maps");
}
