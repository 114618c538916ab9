//! The `stamp` step.

use std::collections::BTreeMap;
use std::sync::Arc;

use delvegen_core::error::format_unknown_name;
use delvegen_core::{FLOOR, Material, Point, Rect, Seed, memory};
use delvegen_dungeon::features::{Entity, Prefab, Site};
use delvegen_dungeon::level::DeclaredNames;
use delvegen_engine::{
    CompileContext, CompileError, MaterialPainter, OpContext, PassResult, Reach, SharedState, StepDefinition,
    parameters,
};

use crate::ids::derive_position_id;
use crate::raster::SampleArea;
use crate::sites::{SiteList, SiteSources};

/// The maximum width and height of a template, in cells.
const MAX_TEMPLATE_SIDE: usize = 256;

parameters! {
    /// Draws a template, such as a house or a ruin, centred on each site of an earlier `sites` step. Where two stamps
    /// overlap, one overwrites the other.
    Stamp {
        /// The id of the `sites` step. The default is the latest one.
        #[serde(skip_serializing_if = "Option::is_none")]
        sites: Option<String> = None,
        /// The templates, of which each site gets one at random.
        #[schemars(length(max = 256))]
        templates: Vec<StampTemplate> = Vec::new(),
        /// Whether each stamp is rotated and mirrored at random.
        rotate: bool = true,
        /// The material layer to paint, if a template has `materials`. The default is the first material layer, or
        /// `material` if there is none.
        #[serde(skip_serializing_if = "Option::is_none")]
        into: Option<String> = None,
    }
}

parameters! {
    /// A pattern of cells for `stamp`.
    StampTemplate {
        /// The rows of the template, up to 256x256 cells: `#` for wall, `.` for floor, a space for a cell that is
        /// left unchanged, or a key of `materials` or `markers`.
        cells: String = String::new(),
        /// The material that each character paints. The cell becomes wall if the material is solid, and otherwise floor.
        materials: BTreeMap<String, String> = BTreeMap::new(),
        /// The kind of the entity that each character places. The cell becomes floor, unless the character is also a key
        /// of `materials`.
        markers: BTreeMap<String, String> = BTreeMap::new(),
        /// The relative probability of the template.
        #[schemars(range(min = 0, max = 1_000_000))]
        weight: f64 = 1.0,
    }
}

#[derive(Clone, Copy)]
struct TemplateCell {
    /// The position relative to the template's centre.
    offset: Point,
    is_floor: bool,
    material: Option<u8>,
}

struct CompiledTemplate {
    cells: Vec<TemplateCell>,
    markers: Vec<(Point, Arc<Prefab>)>,
    weight: f64,
}

/// A compiled `stamp` step.
pub(crate) struct Stamper {
    templates: Vec<CompiledTemplate>,
    can_rotate: bool,
    /// A hash of the step's id, which is mixed with each site's seed.
    step_seed: Seed,
    /// The maximum distance of a template's cell from its centre on either axis.
    pub radius: i64,
}

/// A `stamp` step that has markers.
#[derive(Clone)]
pub(crate) struct MarkerSource {
    pub stamper: Arc<Stamper>,
    pub sites: PassResult<SiteList>,
    pub spacing: u32,
    /// The index of the stage that draws the stamps.
    pub stage_index: usize,
}

/// The `stamp` steps with markers that have been compiled.
#[derive(Default)]
pub(crate) struct MarkerSources(pub Vec<MarkerSource>);

impl StampTemplate {
    fn compile_template(&self, palette: &[Material]) -> Result<CompiledTemplate, String> {
        if let Some(key) = self
            .materials
            .keys()
            .chain(self.markers.keys())
            .find(|key| key.chars().count() != 1 || *key == " ")
        {
            return Err(format!(
                "the key {key:?} of `materials` or `markers` is invalid: expected one character other than a space"
            ));
        }
        if let Some((key, _)) = self.markers.iter().find(|(_, kind)| kind.is_empty()) {
            return Err(format!("the marker {key:?} has an empty kind: expected the kind of an entity"));
        }
        let mut rows: Vec<&str> =
            self.cells.lines().map(str::trim_end).skip_while(|row| row.is_empty()).collect();
        rows.truncate(rows.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1));
        let indent = rows.iter().filter_map(|row| row.find(|symbol| symbol != ' ')).min().unwrap_or(0);
        let width = rows.iter().map(|row| row.chars().count().saturating_sub(indent)).max().unwrap_or(0);
        if width == 0 || width.max(rows.len()) > MAX_TEMPLATE_SIDE {
            return Err(format!(
                "`cells` is {width}x{}: expected sides of 1 to {MAX_TEMPLATE_SIDE} cells",
                rows.len()
            ));
        }
        let mut template = CompiledTemplate { cells: Vec::new(), markers: Vec::new(), weight: self.weight };
        for (y, row) in rows.iter().enumerate() {
            for (x, symbol) in row.chars().skip(indent).enumerate().filter(|&(_, symbol)| symbol != ' ') {
                let offset = Point::new(x as i64 - width as i64 / 2, y as i64 - rows.len() as i64 / 2);
                let key = symbol.to_string();
                let material =
                    self.materials.get(&key).map(|name| find_material(palette, name)).transpose()?;
                let marker = self.markers.get(&key);
                let is_floor = match (material, marker, symbol) {
                    (Some(material), ..) => !palette[usize::from(material)].solid,
                    (_, Some(_), _) | (.., '.') => true,
                    (.., '#') => false,
                    _ => {
                        return Err(format!(
                            "`cells` has {symbol:?} in row {}, column {}: expected `#`, `.`, a space, or a key of `materials` or `markers`",
                            y + 1,
                            indent + x + 1
                        ));
                    }
                };
                template.cells.push(TemplateCell { offset, is_floor, material });
                template.markers.extend(marker.map(|kind| (offset, Prefab::from_kind(kind))));
            }
        }
        Ok(template)
    }
}

fn find_material(palette: &[Material], name: &str) -> Result<u8, String> {
    let names = palette.iter().map(|material| material.name.as_str());
    let index = names.clone().position(|known_name| known_name == name);
    index.map(|index| index as u8).ok_or_else(|| format_unknown_name("material", name, names))
}

impl Stamper {
    fn new(step: &Stamp, context: &CompileContext) -> Result<Self, CompileError> {
        let compile_template = |(index, template): (usize, &StampTemplate)| {
            template
                .compile_template(context.get_palette())
                .map_err(|message| format!("template {}: {message}", index + 1))
        };
        let templates: Vec<CompiledTemplate> =
            step.templates.iter().enumerate().map(compile_template).collect::<Result<_, _>>()?;
        if !templates.iter().any(|template| template.weight > 0.0) {
            return Err(
                "`templates` is invalid: expected at least one template whose `weight` is above 0".into()
            );
        }
        let offsets = templates.iter().flat_map(|template| &template.cells).map(|cell| cell.offset);
        Ok(Self {
            radius: offsets.map(|offset| offset.x.abs().max(offset.y.abs())).max().unwrap_or(0),
            templates,
            can_rotate: step.rotate,
            step_seed: Seed(0).mix_name(context.get_step_id()),
        })
    }

    /// Returns the template of `site`, and the function from an offset in the template to its cell. Returns `None` if
    /// no template at `site` could overlap `cells`.
    fn choose_template(
        &self,
        site: &Site,
        cells: Rect,
    ) -> Option<(&CompiledTemplate, impl Fn(Point) -> Point)> {
        if !cells.with_margin(self.radius).contains_point(site.position) {
            return None;
        }
        let mut random = site.seed.mix_index(self.step_seed.0 as i64).to_stream();
        let template =
            random.choose_weighted_item(self.templates.iter().map(|template| (template, template.weight)))?;
        let symmetry = if self.can_rotate { random.sample_below(8) } else { 0 };
        let (center, [x_sign, y_sign]) =
            (site.position, [1, 2].map(|bit| if symmetry & bit == 0 { 1 } else { -1 }));
        let to_cell = move |Point { x, y }| {
            let (x, y) = if symmetry & 4 == 0 { (x, y) } else { (y, x) };
            center.with_offset(x * x_sign, y * y_sign)
        };
        Some((template, to_cell))
    }

    /// Appends the entities of the stamp at `site` that are in `window`.
    pub fn collect_entities(&self, site: &Site, window: Rect, entities: &mut Vec<Entity>) {
        let Some((template, to_cell)) = self.choose_template(site, window) else { return };
        for (offset, prefab) in
            template.markers.iter().filter(|(offset, _)| window.contains_point(to_cell(*offset)))
        {
            let id = derive_position_id(site.seed.mix_index(self.step_seed.0 as i64), *offset);
            memory::push_item(
                entities,
                Entity {
                    id,
                    position: to_cell(*offset),
                    room: None,
                    opens_lock: None,
                    prefab: prefab.clone(),
                },
            );
        }
    }

    /// Iterates over the kinds of the markers.
    pub fn iter_entity_kinds(&self) -> impl Iterator<Item = &str> {
        self.templates.iter().flat_map(|template| &template.markers).map(|(_, prefab)| prefab.kind.as_str())
    }
}

impl StepDefinition for Stamp {
    const OP: &'static str = "stamp";

    fn declare_shared_state(&self, _step_id: &str, state: &mut SharedState) {
        let kinds = self.templates.iter().flat_map(|template| template.markers.values().cloned());
        state.get_value_or_default::<DeclaredNames>().entity_kinds.extend(kinds);
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        let source = SiteSources::find_source(context, "sites", self.sites.as_deref())?;
        let stamper = Arc::new(Stamper::new(self, context)?);
        let has_materials = self.templates.iter().any(|template| !template.materials.is_empty());
        context.warn_if_ignored(
            !has_materials && self.into.is_some(),
            "into",
            "unless a template has `materials`",
        );
        if !context.has_layer(FLOOR) {
            let floor_id = context.write_plane(FLOOR)?;
            let clear_floor = move |op: OpContext<'_>| {
                op.canvas.get_plane_mut(floor_id).get_band_mut(op.area).fill(0);
                Ok(())
            };
            context.add_op(Reach::Cell, clear_floor).allow_any_scale();
        }
        let mut material_planes = 0..0;
        if has_materials {
            let first_layer = context
                .iter_layers()
                .find(|layer| layer.has_recipe_materials())
                .map(|layer| layer.name.clone());
            let layer = self.into.clone().or(first_layer).unwrap_or_else(|| "material".into());
            material_planes = MaterialPainter::new(context, &layer)?.get_plane_indices();
        }
        let floor_id = context.edit_plane(FLOOR)?;
        let sites = context.read_data_within(source.data, stamper.radius as u32)?;
        if stamper.iter_entity_kinds().next().is_some() {
            let source = MarkerSource {
                stamper: stamper.clone(),
                sites: source.pass,
                spacing: source.spacing,
                stage_index: context.count_ops(),
            };
            context.get_state::<MarkerSources>().0.push(source);
        }
        context
            .add_op(Reach::Cell, move |op| {
                let area = SampleArea::new(&op);
                let sites = op.iter_data(sites).flat_map(|sites| &sites.0);
                for (template, to_cell) in sites.filter_map(|site| stamper.choose_template(site, area.cells))
                {
                    for cell in &template.cells {
                        let Some(Point { x, y }) = area.find_sample(to_cell(cell.offset)) else { continue };
                        op.canvas.get_plane_mut(floor_id).set(x, y, cell.is_floor);
                        let Some(material) = cell.material else { continue };
                        for (bit, plane) in op.canvas.planes[material_planes.clone()].iter_mut().enumerate() {
                            plane.set(x, y, material >> bit & 1 == 1);
                        }
                    }
                }
                Ok(())
            })
            .allow_any_scale();
        Ok(())
    }
}
