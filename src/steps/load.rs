use std::path::PathBuf;

use delvegen_core::grid::pack_index_row;
use delvegen_engine::{CompileContext, CompileError, Reach, SharedState, StepDefinition, parameters};

use super::MATERIAL;
use super::scale::require_unit_scale;
use crate::assets::{Asset, AssetKind, AssetRequest, FloorValue, IndexGrid, declare_asset, load_asset};
use crate::{BitPlane, FLOOR, Field, LayerKind};

parameters! {
    /// Reads a map file or asset as a layer. As the first step of a recipe with no `size`, it sets the size.
    Load {
        /// A `.png`, `.txt`, `.csv`, `.npy`, `.map`, `.dlv` or `.dls` file, relative to the recipe, or the name of an asset in memory.
        path: PathBuf = PathBuf::new(),
        /// The kind of layer to read the asset as, by default `plane`. Materials also set the floor if there is
        /// none yet.
        #[serde(skip_serializing_if = "is_plane")]
        layer_kind: AssetKind = AssetKind::Plane,
        /// The symbols, numbers or colours that are floor, such as `[".", "+"]`, `[-1]` or `["#ffffff",
        /// "transparent"]`. All others are wall. It is required only if the file's floor values are ambiguous.
        #[schemars(length(max = 256))]
        #[serde(skip_serializing_if = "Vec::is_empty")]
        floor_values: Vec<FloorValue> = Vec::new(),
        /// The layer to read from a `.dlv` or `.dls` file: by default `floor`, or its only layer of that kind.
        #[serde(skip_serializing_if = "Option::is_none")]
        source_layer: Option<String> = None,
        /// The layer to write. A plane other than `floor` can serve as a mask. For a field the default is `height`, and for materials `material`.
        into: String = FLOOR.into(),
    }
}

fn is_plane(kind: &AssetKind) -> bool {
    *kind == AssetKind::Plane
}

impl Load {
    fn to_request(&self) -> AssetRequest {
        let Self { path, layer_kind, floor_values, source_layer, .. } = self.clone();
        AssetRequest { path, kind: layer_kind, floor_values, source_layer }
    }

    /// Returns `into`, or `default` if `into` is `floor`, because that name is reserved for a plane.
    fn get_layer_name<'a>(&'a self, default: &'a str) -> &'a str {
        if self.into == FLOOR { default } else { &self.into }
    }
}

impl StepDefinition for Load {
    const OP: &'static str = "load";

    fn declare_shared_state(&self, _step_id: &str, state: &mut SharedState) {
        declare_asset(state, self.to_request());
    }

    fn compile_step(&self, context: &mut CompileContext) -> Result<(), CompileError> {
        require_unit_scale(context, "an asset has one value for each cell")?;
        if self.path.as_os_str().is_empty() {
            return Err("`path` is missing: expected the map file to load".into());
        }
        if self.layer_kind != AssetKind::Plane && !self.floor_values.is_empty() {
            let kind = LayerKind::from(self.layer_kind);
            return Err(format!(
                "`floor_values` is set, but `layer_kind` selects a {kind}: expected \"plane\""
            )
            .into());
        }
        let asset = load_asset(context, &self.to_request())?;
        let rect = asset.get_rect();
        if !context.try_set_bounds(rect) {
            let (path, width, height) = (self.path.display(), rect.width(), rect.height());
            return Err(format!(
                "{path} is {width}x{height}, so the recipe needs size = [{width}, {height}]"
            )
            .into());
        }
        match asset {
            Asset::Plane(plane) => add_plane_op(context, &self.into, plane),
            Asset::Field(field) => add_field_op(context, self.get_layer_name("height"), field),
            Asset::Materials(grid) => add_material_ops(context, self.get_layer_name(MATERIAL), &grid),
        }
    }
}

fn add_plane_op(context: &mut CompileContext, name: &str, source: BitPlane) -> Result<(), CompileError> {
    let plane = context.write_plane(name)?;
    context.add_op(Reach::Local(0), move |op| {
        op.canvas.get_plane_mut(plane).copy_rect_from(&source, op.area);
        Ok(())
    });
    Ok(())
}

fn add_field_op(context: &mut CompileContext, name: &str, source: Field) -> Result<(), CompileError> {
    let field = context.write_field(name)?;
    context.add_op(Reach::Cell, move |op| {
        op.canvas.get_field_mut(field).as_view_mut().paste_view(source.as_view(), op.area);
        Ok(())
    });
    Ok(())
}

/// Writes the layer of materials, and, if there is no floor yet, a floor of the cells that are not solid.
fn add_material_ops(context: &mut CompileContext, name: &str, grid: &IndexGrid) -> Result<(), CompileError> {
    let rect = grid.get_rect();
    let rows = grid.as_slice().chunks(rect.width() as usize);
    let planes = context.write_layer(name, LayerKind::Materials)?;
    let mut sources: Vec<BitPlane> = planes.clone().map(|_| BitPlane::new(rect)).collect::<Result<_, _>>()?;
    for (y, row) in rect.ys().zip(rows.clone()) {
        pack_index_row(row, y, &mut sources);
    }
    context.add_op(Reach::Local(0), move |op| {
        for (plane, source) in op.canvas.planes[planes.clone()].iter_mut().zip(&sources) {
            plane.copy_rect_from(source, op.area);
        }
        Ok(())
    });
    if context.has_layer(FLOOR) {
        return Ok(());
    }
    let palette = context.get_palette();
    let is_floor: [u8; 256] =
        std::array::from_fn(|index| palette.get(index).is_some_and(|material| !material.solid).into());
    let floor_rows =
        rows.map(|row| row.iter().map(|&index| is_floor[usize::from(index)]).collect::<Vec<u8>>());
    add_plane_op(context, FLOOR, BitPlane::from_rows(rect, floor_rows)?)
}
