//! Tests that invalid recipes are rejected with a source location and a cause, and that valid recipes parse
//! in any supported encoding.

use delvegen::steps::{Automaton, Border, Connect, Cull, Fill};
use delvegen::{Error, Generator, Preset, Recipe, Rect, Seed, Size};

use crate::common::*;

fn get_usage_error(text: &str) -> String {
    let error = text.parse().and_then(|recipe| Generator::new(&recipe)).unwrap_err();
    assert!(error.is_usage_error(), "expected a usage error, got: {error}");
    error.to_string()
}

#[test]
fn validation_errors_report_line_step_and_hint() {
    let fill = "[[step]]\nop = 'fill'\n";
    let format_second_step = |step_text: &str| format!("{fill}[[step]]\n{step_text}");
    for (text, expected_substrings) in [
        ("[[step]]\nop = 'automata'".into(), &["line 2", "`automata`", "did you mean `automaton`"][..]),
        (format!("{fill}wal = 0.4"), &["line 3", "step `fill`", "did you mean `wall`"]),
        (format!("{fill}wall = 45"), &["line 3", "from 0 to 1", "not 45"]),
        (format!("{fill}wall = '0.4'"), &["line 2", "without quotes"]),
        (format!("{fill}wall = nan"), &["line 3", "finite"]),
        (format!("{fill}wall = 0,4"), &["line 3"]),
        (format!("{fill}size = [9, 9]"), &["line 3", "above the first"]),
        (format_second_step("op = 'automaton'\niterations = -1"), &["line 5", "integer from 0"]),
        (format_second_step("op = 'automaton'\niterations = 2.5"), &["line 5", "an integer"]),
        (
            format_second_step("op = 'automaton'\nid = 'smooth'\nrule = 'B9/S'"),
            &["line 6", "step `smooth`", "B5678/S45678"],
        ),
        (format_second_step("op = 'connect'\ntunnels = 'strait'"), &["line 5", "did you mean `straight`"]),
        (format_second_step("op = 'fill'"), &["line 4", "expected a unique `id`"]),
        (format_second_step("wall = 0.3"), &["line 3", "has no `op`"]),
        (
            format_second_step("op = 'keep_largest'"),
            &["step `keep_largest`", "endless", "`cull` and `connect`"],
        ),
        (format_second_step("op = 'connect'\nscope = 'whole'"), &["step `connect`", "endless", "sector"]),
        (
            format_second_step("op = 'connect'\n[[step]]\nop = 'automaton'"),
            &["line 6", "step `automaton`", "step `connect`"],
        ),
        (
            format!("size = [99, 99]\n{}", format_second_step("op = 'connect'\n[[step]]\nop = 'border'")),
            &["step `border`", "split"],
        ),
        (
            format!("size = [99999, 99999]\n{}", format_second_step("op = 'keep_largest'")),
            &["exceeds the limit"],
        ),
        (format_second_step("op = 'threshold'"), &["step `threshold`", "`height`"]),
        (
            format_second_step("op = 'threshold'\nfrom = 'floor'"),
            &["step `threshold`", "step `fill`", "plane"],
        ),
        ("[[step]]\nop = 'cull'".into(), &["no earlier step writes `floor`"]),
        ("[[step]]\nop = 'load'\npath = 'absent.png'".into(), &["line 2", "absent.png"]),
        (format!("size = [0, 5]\n{fill}"), &["line 1", "from 1"]),
        (format!("size = '80x60'\n{fill}"), &["line 1", "[width, height]"]),
        (format!("keep = ['flor']\n{fill}"), &["did you mean `floor`"]),
        ("[step]\nop = 'fill'".into(), &["double brackets"]),
        ("[[steps]]\nop = 'fill'".into(), &["did you mean `step`"]),
        (
            format_second_step("op = 'threshold'\n[[step]]\nop = 'noise'\nid = 'hills'"),
            &["line 4", "step `threshold`", "before step `hills`"],
        ),
        (
            format_second_step("op = 'cull'\nmask = 'zone'\n[[step]]\nop = 'maze'\ninto = 'zone'"),
            &["step `cull`", "before step `maze`"],
        ),
        (
            format_second_step("op = 'noise'\n[[step]]\nop = 'erode'\nlayer = 'height'"),
            &["step `erode`", "step `noise`", "field"],
        ),
        (format_second_step("op = 'connect'\nmask = 'floor'"), &["step `connect`", "mask"]),
        (format_second_step("op = 'gradient'"), &["endless", "rows = [first, last]"]),
        (format_second_step("op = 'walk'\nweights = { dwn = 1 }"), &["line 5", "did you mean `down`"]),
        (format_second_step("op = 'walk'\nstop_at = ['botom']"), &["line 5", "did you mean `bottom`"]),
        (format_second_step("op = 'walk'\nwalkers = 9999\nsteps = 999999999"), &["exceeds the limit of"]),
        (format_second_step("op = 'curve'\npoints = [[0, 1], [2]]"), &["line 5", "item 2 of `points`"]),
        (
            format_second_step("op = 'biomes'\ntable = [{ material = 'x', height = 0.5 }]"),
            &["line 5", "`height`", "list of 2"],
        ),
        (
            format_second_step("op = 'paint'\nmaterial = 'or'\n[[material]]\nname = 'ore'"),
            &["step `paint`", "did you mean `ore`"],
        ),
        (format!("{fill}[[material]]\nname = 'ore'\ncolour = 'red'"), &["line 5", "did you mean `color`"]),
        (format!("{fill}[[material]]\nname = 'ore'\ncolor = 'red'"), &["line 5", "#rrggbb"]),
        (format!("{fill}[[tier]]\nfrom = 9\nfill.wall = 7"), &["line 3", "from 0 to 1"]),
        (format!("{fill}[[tier]]\nfill.wall = 0.5"), &["line 3", "`from`"]),
        (format!("{fill}[require]\nloop = [1, 2]"), &["line 4", "did you mean `loops`"]),
        (format!("{fill}[require]\nfloor_share = [40, 60]"), &["line 4", "between 0 and 1"]),
        (format!("{fill}[require]\nloops = 3"), &["[require]", "endless"]),
        (format!("size = [9, 4]\n{}", format_second_step("op = 'walk'\nbrush = 3")), &["step `walk`", "5x5"]),
        (format_second_step("op = 'walk'\nstart = 'center'"), &["no common centre"]),
        (String::new(), &["[[step]]"]),
    ] {
        let message = get_usage_error(&text);
        assert!(
            expected_substrings.iter().all(|substring| message.contains(substring)),
            "expected each of {expected_substrings:?} in the error: {message}\nrecipe:\n{text}"
        );
    }
}

#[test]
fn input_exceeding_limits_is_rejected() {
    assert!(get_usage_error(&"# comment\n".repeat(200_000)).contains("exceeds the limit of 1048576 bytes"));
    assert!(
        get_usage_error(&"[[step]]\nop = 'fill'\n".repeat(300))
            .contains("300 `[[step]]` tables, which exceeds the limit of 256")
    );
    let large_footprint_steps: String =
        (0..9).map(|id| format!("[[step]]\nop = 'automaton'\nid = 'a{id}'\niterations = 1000\n")).collect();
    assert!(
        get_usage_error(&format!("[[step]]\nop = 'fill'\n{large_footprint_steps}"))
            .contains("exceeds the limit of 8192")
    );

    let generator = create_generator("cave-world", &[]);
    assert!(
        generator
            .window(1, Rect::new(0, 0, 1 << 20, 1 << 20))
            .unwrap_err()
            .to_string()
            .contains("bake the world")
    );
    for window in [Rect::new(i64::MAX, 0, 5, 5), Rect::new(i64::MIN, 0, u64::MAX, 1), Rect::new(0, 0, 0, 5)] {
        assert!(matches!(generator.window(1, window), Err(Error::Argument(_))));
    }
    assert!(generator.generate(1).is_err());
}

#[test]
fn typed_recipes_match_toml_output_and_validation() {
    let create_empty_recipe = || Recipe::new(Size::new(80, 60));
    let typed =
        create_empty_recipe().step(Fill::default()).step(Automaton::default()).step(Border::default());
    let typed = Generator::new(&typed.step(Cull::default()).step(Connect::default())).unwrap();
    assert_eq!(generate_floor(&typed, 3), generate_floor(&create_generator("cave", &[]), 3));
    for wall in [1.5, f64::NAN] {
        assert!(
            Generator::new(&create_empty_recipe().step(Fill { wall: wall.into(), ..Fill::default() }))
                .unwrap_err()
                .to_string()
                .contains("from 0 to 1")
        );
    }
}

#[test]
fn overrides_match_edited_recipe() {
    let edited = Preset::find_by_name("cave").unwrap().toml.replace("0.45", "0.5").replace("B5678", "B678");
    let overridden = create_generator("cave", &["fill.wall = 0.5", "automaton.rule=B678/S45678"]);
    assert_eq!(generate_floor(&create_generator(&edited, &[]), 1), generate_floor(&overridden, 1));
    for (assignment, expected) in
        [("fil.wall=1", "`fill`"), ("fill.wal=1", "`wall`"), ("fill.wall=2", "0 to 1"), ("wall", "ID.PARAM")]
    {
        assert!(
            load_recipe("cave", &[]).set(assignment).unwrap_err().to_string().contains(expected),
            "expected {expected:?} in the error for the override `{assignment}`"
        );
    }
}

#[test]
fn overriding_one_table_key_preserves_other_keys() {
    let explicit =
        create_generator("tunnel", &["walk.weights={ up = 0.1, down = 0.5, left = 0.4, right = 0.4 }"]);
    assert_eq!(
        generate_floor(&create_generator("tunnel", &["walk.weights.down=.5"]), 1),
        generate_floor(&explicit, 1)
    );
}

#[test]
fn crlf_and_byte_order_mark_do_not_change_output() {
    let crlf_text = format!("\u{feff}{}", Preset::find_by_name("cave").unwrap().toml.replace('\n', "  \r\n"));
    assert_eq!(
        generate_floor(&create_generator(&crlf_text, &[]), 1),
        generate_floor(&create_generator("cave", &[]), 1)
    );
}

#[test]
fn level_applies_all_tiers_up_to_its_value() {
    for (level, wall, iterations) in
        [(0, 0.42, 4), (3, 0.42, 4), (4, 0.46, 5), (6, 0.46, 5), (7, 0.5, 6), (99, 0.5, 6)]
    {
        let tiered = Generator::new(&load_recipe("cave-levels", &[]).at_level(level).unwrap()).unwrap();
        let overridden = create_generator(
            "cave-levels",
            &[&format!("fill.wall={wall}"), &format!("automaton.iterations={iterations}")],
        );
        assert_eq!(generate_floor(&tiered, 1), generate_floor(&overridden, 1), "level {level}");
    }
}

#[test]
fn explain_reports_unusual_parameter_values() {
    for (preset, assignment) in [
        ("cave", "fill.wall=0.2"),
        ("cave", "fill.wall=0.65"),
        ("cave", "automaton.iterations=9"),
        ("walk", "walk.walkers=1"),
        ("hills", "noise.frequency=0.9"),
        ("hills", "noise.frequency=0.0005"),
    ] {
        assert_eq!(
            create_generator(preset, &[assignment]).explain_plan(None).matches("note: ").count(),
            1,
            "{assignment}"
        );
    }
    assert!(
        Preset::ALL
            .iter()
            .all(|preset| !create_generator(preset.name, &[]).explain_plan(None).contains("note: "))
    );
}

#[test]
fn explain_reports_unmatched_styles() {
    let text = Preset::find_by_name("dungeon-keys").unwrap().toml.to_owned();
    let explain_style =
        |style: &str| create_generator(&format!("{text}\n[[style]]\n{style}"), &[]).explain_plan(None);
    assert!(!explain_style("of = 'monster'\nroom = 'boss'").contains("warning: "));
    assert!(
        explain_style("of = 'flor'").contains("`flor`")
            && explain_style("of = 'wall'\nroom = 'bos'").contains("`bos`")
    );
}

#[test]
fn text_seeds_are_parsed_as_integers_or_hashed() {
    assert_eq!(Seed::from("18446744073709551615"), Seed(u64::MAX));
    assert_ne!(Seed::from("deep cave"), Seed::from("deep cavf"));
}

#[test]
fn documented_recipes_generate_maps() {
    for page in [
        include_str!("../../docs/recipes.md"),
        include_str!("../../docs/dungeons.md"),
        include_str!("../../docs/levels.md"),
        include_str!("../../docs/tiles.md"),
        include_str!("../../docs/datasets.md"),
    ] {
        let examples: Vec<&str> =
            page.split("```toml").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(!examples.is_empty());
        for example in examples {
            // An example of a theme or a requirement contains no steps, so the test adds steps to it.
            let text = if example.contains("op =") {
                example.into()
            } else {
                let cave = delvegen::Preset::find_by_name("cave").unwrap().toml;
                if example.starts_with("\n[") {
                    format!("{cave}{example}")
                } else {
                    format!("{example}[[step]]\nop = 'fill'")
                }
            };
            let generator = create_generator(&text, &[]);
            for seed in get_sweep_seeds(20) {
                let map = generator
                    .window(seed, generator.get_whole_rect().unwrap_or(delvegen::Rect::new(0, 0, 64, 64)))
                    .unwrap();
                assert!(
                    map.floor().unwrap().count() > 0 && map.report().relaxed.is_empty(),
                    "seed {seed}: expected floor cells and no relaxed rules for:\n{example}"
                );
            }
        }
    }
}

#[test]
fn step_reference_matches_generated_text() {
    let page = include_str!("../../docs/steps.md").replace('\r', "");
    assert!(
        page == delvegen::build_step_reference(&delvegen::StepRegistry::new()),
        "docs/steps.md is out of date; run: cargo run -- schema --markdown > docs/steps.md"
    );
}

#[test]
fn ineffective_settings_produce_warnings() {
    let steps = "step = [{ op = 'fill' }, { op = 'fill', id = 'more', into = 'flor' }]";
    for (recipe, expected) in [
        (
            load_recipe(steps, &[]),
            "step `more`: `into` = \"flor\" names a layer that is not in `keep` and that no later step reads; did you mean `floor`?",
        ),
        (load_recipe("cave", &[]).at_level(3).unwrap(), "`level` = 3 has no effect"),
        (load_recipe("step = [{ op = 'fill' }]\nstyle = [{ of = 'wal' }]", &[]), "did you mean `wall`"),
        (load_recipe("rooms", &["rooms.mark=halls"]), "`mark` = \"halls\""),
        (load_recipe("terrain", &["noise.octaves=1", "noise.gain=0.9"]), "`gain` has no effect"),
        (load_recipe("rooms", &["rooms.spacing=9"]), "`spacing`"),
    ] {
        let warnings = Generator::new(&recipe).unwrap().collect_warnings();
        assert!(
            warnings.len() == 1 && warnings[0].contains(expected),
            "expected one warning that contains {expected:?}, got {warnings:?}"
        );
    }
    let kept = load_recipe(&format!("keep = ['floor', 'flor']\n{steps}"), &[])
        .with_settings(&["layers=floor"])
        .unwrap();
    let presets = Preset::ALL.iter().map(|preset| load_recipe(preset.name, &[]));
    for recipe in presets.chain([kept, load_recipe("cave-levels", &[]).at_level(0).unwrap()]) {
        assert_eq!(Generator::new(&recipe).unwrap().collect_warnings(), [""; 0]);
    }
}

#[test]
fn misspelled_ban_is_error_except_at_revision_1() {
    let text = "size = [60, 40]\nkind = [{ name = 'camp', count = 1, zone = { bans = ['monstr'] } }]\n\
                step = [{ op = 'rooms' }, { op = 'spawn', id = 'monster' }]";
    assert!(get_usage_error(text).contains("`monstr`; did you mean `monster`?"));
    let warnings = create_generator(&format!("revision = 1\n{text}"), &[]).collect_warnings();
    assert!(
        warnings.len() == 1 && warnings[0].contains("`monstr`"),
        "expected one warning that names `monstr`, got {warnings:?}"
    );
    assert!(get_usage_error(&format!("revision = 3\n{text}")).contains("expected an integer from 1 to 2"));
}

#[test]
fn date_property_is_exported_as_string() {
    let spawn = "{ op = 'spawn', count = 1, properties = { born = 1979-05-27, times = [07:32:00] } }";
    let map = create_generator(&format!("size = [9, 9]\nstep = [{{ op = 'fill', wall = 0 }}, {spawn}]"), &[])
        .generate(1)
        .unwrap();
    let json = delvegen::formats::serialize_features(&map).unwrap();
    assert!(
        json.contains(r#""properties":{"born":"1979-05-27","times":["07:32:00"]}"#),
        "expected `born` and `times` as strings in: {json}"
    );
}

#[test]
fn ban_accepts_kind_spawned_only_at_another_level() {
    let text = "size = [60, 40]\nkind = [{ name = 'camp', count = 1, zone = { bans = ['rat', 'dragon'] } }]\n\
                step = [{ op = 'rooms' }, { op = 'spawn', kind = 'rat' }]\ntier = [{ from = 5, spawn.kind = 'dragon' }]";
    let base = load_recipe(text, &[]);
    for recipe in [base.clone(), base.clone().at_level(1).unwrap(), base.at_level(5).unwrap()] {
        let deserialized = Recipe::from_bytes(&recipe.to_bytes().unwrap()).unwrap();
        assert_eq!(Generator::new(&deserialized).unwrap().collect_warnings(), [""; 0]);
    }
}
