//! Tests that adjusted parameters appear in the report, and that parameters without effect produce warnings.

use delvegen::store::{Bake, WorldFile};
use delvegen::{Generator, Map, Preset, Rect};

use crate::common::*;

fn build_level(steps: &str) -> Generator {
    create_generator(&format!("size=[80, 60]\nstep=[{steps}]"), &[])
}

fn get_adjustments(map: &Map) -> Vec<String> {
    map.report().adjusted.iter().map(ToString::to_string).collect()
}

#[test]
fn report_lists_requested_and_actual_values() {
    type Measure = fn(&Map) -> usize;
    let count_loops: Measure = |map| map.features().links.len() + 1 - map.features().rooms.len();
    let cases: [(&str, &str, Measure); 8] = [
        ("{op='rooms', count=500}", "rooms.count: requested 500", |map| map.features().rooms.len()),
        ("{op='rooms', id='huts', count=1, zones=[{min_count=3}]}", "huts.count: requested 1", |_| 3),
        ("{op='rooms'}, {op='link', loops=200}, {op='corridors'}", "link.loops: requested 200", count_loops),
        (
            "{op='rooms', count=4, padding=0}, {op='link'}, {op='corridors', width=2}",
            "rooms.padding: requested 0",
            |_| 2,
        ),
        ("{op='bsp'}, {op='link'}, {op='corridors', width=2}", "bsp.margin: requested 1", |_| 2),
        (
            "{op='rooms'}, {op='link'}, {op='corridors'}, {op='locks', count=60, required=false}",
            "locks.count: requested 60",
            |map| map.features().compute_solution().len(),
        ),
        ("{op='rooms'}, {op='spawn', count=9000, required=false}", "spawn.count: requested 9000", |map| {
            map.features().entities.len()
        }),
        (
            "{op='rooms'}, {op='spawn', rooms=['*'], count=[200, 300], required=false}",
            "spawn.count: requested 200",
            |map| map.features().rooms.iter().map(|room| room.area as usize).min().unwrap(),
        ),
    ];
    for (steps, expected, measure_actual) in cases {
        for seed in 0..5 {
            let map = build_level(steps).generate(seed).unwrap();
            assert_eq!(
                get_adjustments(&map),
                [format!("{expected}, actual {}", measure_actual(&map))],
                "{steps}"
            );
            assert!(map.report().relaxed.is_empty());
        }
    }
    let exact = build_level("{op='rooms'}, {op='link', loops=2}, {op='corridors'}, {op='spawn', count=5}");
    assert_eq!(exact.generate(1).unwrap().report().adjusted, []);
}

#[test]
fn adjustments_are_stored_in_bake_per_sector() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("world.dlv");
    let area = Rect::new(-128, 0, 640, 256);
    let generator = create_generator("step=[{op='rooms', count=500, sector=64}]", &[]);
    let baked = Bake::new(&generator, 1).with_window(area).run(&path).unwrap();
    let file = WorldFile::open(&path).unwrap();
    let mut room_counts = Vec::new();
    for sector in area.tiles(64, 64) {
        let map = file.load_window(sector).unwrap();
        room_counts.push(map.features().rooms.len());
        assert_eq!(
            get_adjustments(&map),
            [format!("rooms.count: requested 500, actual {}", map.features().rooms.len())]
        );
    }
    let map = file.load_window(area).unwrap();
    let min_count = room_counts.iter().min().unwrap();
    assert_eq!(get_adjustments(&map), [format!("rooms.count: requested 500, actual {min_count}")]);
    assert_eq!([map.report(), &baked.report], [generator.window(1, area).unwrap().report(); 2]);
}

#[test]
fn ineffective_parameter_produces_warning() {
    let build_linked = |link: &str, corridors: &str| {
        format!("{{op='rooms'}}, {{op='link', {link}}}, {{op='corridors', {corridors}}}")
    };
    let with_water = |steps: String| format!("{{op='fill', into='water'}}, {steps}");
    for (steps, parameter) in [
        ("{op='rooms', spacing=20}".into(), "spacing"),
        ("{op='rooms', placement='grow', spacing=20}".into(), "spacing"),
        ("{op='rooms', template_share=0.5}".into(), "template_share"),
        ("{op='rooms', count=0, required=true}".into(), "required"),
        ("{op='rooms', walls=false}".into(), "walls"),
        ("{op='rooms', zones=[{within=[0, 0, 0.5, 1]}]}".into(), "within"),
        ("{op='rooms', templates=[{cells='..', markers={C='chest'}}]}".into(), "markers.C"),
        ("{op='rooms', template_share=0, templates=[{cells='..', weight=2}]}".into(), "weight"),
        (
            "{op='rooms', templates=[{name='t', cells='..'}], pins=[{at=[9, 9], size=[3, 3], template='t'}]}"
                .into(),
            "size",
        ),
        ("{op='bsp', scope='whole', sector=64}".into(), "sector"),
        (build_linked("nearest=3", "width=1"), "nearest"),
        (build_linked("avoid_cost=3", "width=1"), "avoid_cost"),
        (with_water(build_linked("avoid='water', avoid_cost=0", "width=1")), "avoid"),
        (with_water(build_linked("avoid='water', method='chain'", "style='l'")), "avoid"),
        (build_linked("loops=1", "wander=0.1"), "wander"),
        (build_linked("loops=1", "width=1") + ", {op='locks', count=0, required=false}", "required"),
        ("{op='rooms'}, {op='spawn', spacing=4}".into(), "spacing"),
        ("{op='rooms'}, {op='spawn', density=0.1, required=false}".into(), "required"),
        ("{op='rooms'}, {op='spawn', asset='a', table=[{asset='b'}]}".into(), "asset"),
        ("{op='fill'}, {op='stairs', storeys=1, within=[0, 0, 0.5, 1]}, {op='connect'}".into(), "within"),
        ("{op='fill'}, {op='connect', scope='whole', halo=8}".into(), "halo"),
        ("{op='maze', door=2}".into(), "door"),
    ] {
        let text = build_level(&steps).explain_plan(None);
        let has_warning = text.contains(&format!("`{parameter}` has no effect"));
        assert!(
            has_warning && text.matches("has no effect").count() == 1,
            "{steps}: expected exactly one warning, for `{parameter}`, in:\n{text}"
        );
    }
    let effective = [
        "{op='rooms', placement='poisson', spacing=20}".into(),
        with_water(build_linked(
            "method='nearest', nearest=3, avoid='water', avoid_cost=3",
            "style='walk', wander=0.1",
        )),
    ];
    let presets = Preset::ALL.iter().map(|preset| Generator::preset(preset.name).unwrap());
    for generator in effective.iter().map(|steps| build_level(steps)).chain(presets) {
        assert!(
            !generator.explain_plan(None).contains("has no effect"),
            "expected no warning for an ineffective parameter in:\n{}",
            generator.explain_plan(None)
        );
    }
}
