//! LDtk instance identifiers (iids), derived from the content of the exported map.

use std::io;

use delvegen_core::grid::try_for_each_index_row;
use uuid::Uuid;
use xxhash_rust::xxh3::Xxh3;

use super::export::ExportContext;
use super::objects::{MapObject, MapObjects, ObjectGroup};
use crate::tiles::Tiler;
use crate::{Layer, Seed};

/// A hash of the map's fields, styles, objects and tiled layers. It does not depend on the output path, the
/// atlas's pixels or the kind of source, so exporting a map again reproduces its iids.
#[derive(Clone, Copy)]
pub(super) struct IidNamespace(Seed);

impl IidNamespace {
    pub fn from_content(
        context: &ExportContext<'_>,
        tiler: &Tiler,
        objects: &MapObjects<'_>,
    ) -> io::Result<Self> {
        let mut hasher = Xxh3::new();
        let mut buffer = Vec::new();
        let theme = tiler.get_theme();
        let header = (
            objects.build_map_fields(),
            context.window.get_size(),
            theme.get_styles(),
            theme.get_tileset().size,
        );
        hasher.update(&serde_json::to_vec(&header)?);
        for MapObject { bounds, fields, appearance, .. } in
            ObjectGroup::ALL.into_iter().flat_map(|group| objects.iter_objects(group))
        {
            buffer.clear();
            serde_json::to_writer(
                &mut buffer,
                &(bounds.x0, bounds.y0, bounds.get_size(), fields, &*appearance),
            )?;
            hasher.update(&buffer);
        }
        for layer in Tiler::select_layers(context.metadata) {
            context.for_each_band(&layer, &mut |band| {
                let planes = match band {
                    Layer::Plane(plane) => std::slice::from_ref(plane),
                    Layer::Materials(materials) => materials.get_planes(),
                    _ => return Ok(()),
                };
                try_for_each_index_row(planes, |row: &[u8]| {
                    hasher.update(row);
                    Ok(())
                })
            })?;
        }
        Ok(Self(Seed(hasher.digest())))
    }

    /// Returns the iid of the instance at `index` in `category`, such as `"layer"` or `"rooms"`.
    pub fn derive_iid(self, category: &str, index: usize) -> Uuid {
        let seed = self.0.mix_name(category).mix_index(index as i64);
        uuid::Builder::from_random_bytes(bytemuck::cast([seed.mix_index(0).0, seed.mix_index(1).0]))
            .into_uuid()
    }
}
