// The C interface of delvegen. Generated from the Rust source by: DELVEGEN_REPIN=1 cargo test -p delvegen-c
//
// Errors: a call returns DG_OK or an error code, and dg_last_error() then returns the error message. A null
// pointer argument is an error unless the function documents otherwise. Non-null pointers must be valid.
//
// Threads: DgGenerator and DgWorld are thread-safe. Use a DgMap or a DgLive from one thread at a time.
//
// Lifetimes: a list is owned by the handle that returned it. The lists and strings of a map are valid until the
// map is filled again or freed, and its path is valid until the next dg_map_path call. A list from a live world
// is valid until the next call on that world that returns a list.

#ifndef DELVEGEN_H
#define DELVEGEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The status code of a call.
typedef enum {
  DG_OK = 0,
  // An argument is a null pointer, an undersized buffer, an unknown name or a value out of range.
  DG_BAD_ARGUMENT = 1,
  // The recipe is invalid.
  DG_BAD_RECIPE = 2,
  // The window does not fit in memory.
  DG_TOO_LARGE = 3,
  // No map for this seed satisfies the recipe's constraints. A different seed may succeed.
  DG_NO_MAP = 4,
  // A file could not be read or written.
  DG_IO = 5,
  // A file is corrupt or incomplete, has the wrong format, or belongs to a different world.
  DG_BAD_FILE = 6,
  // An internal panic occurred in delvegen. Free the handles that were passed to the call.
  DG_PANIC = 7,
} DgStatus;

// The element type of a layer.
typedef enum {
  // One byte per cell, which is 0 or 1.
  DG_PLANE = 0,
  // One float per cell.
  DG_FIELD = 1,
  // One byte per cell: an index into the layer's materials, or a small integer.
  DG_MATERIALS = 2,
} DgKind;

// A validated recipe. It caches the sectors around recent windows, which speeds up adjacent windows.
typedef struct DgGenerator DgGenerator;

// A world that streams chunks around a view, and can be edited and saved.
typedef struct DgLive DgLive;

// The layers and features of a window. Refilling a map reuses its memory. If generating or reading the
// window fails, the map is cleared.
typedef struct DgMap DgMap;

// An open baked world file.
typedef struct DgWorld DgWorld;

// A NUL-terminated UTF-8 string.
typedef const char *DgText;

// A caller-owned layer, in row-major order from the top. The function that receives it copies its cells.
typedef struct {
  // The name of the layer, or for an asset, the exact path string in the recipe.
  DgText name;
  // A DgKind, which specifies the element type of `data`. In a DG_PLANE, any nonzero byte means 1.
  uint32_t kind;
  uint64_t width;
  uint64_t height;
  // The offset in bytes between the starts of consecutive rows, or 0 for rows without padding.
  size_t stride;
  // A pointer to the cells. The last row requires no padding.
  const void *data;
} DgInputLayer;

// A rectangle of cells, where `x` and `y` are the coordinates of the top-left cell.
typedef struct {
  int64_t x;
  int64_t y;
  uint64_t width;
  uint64_t height;
} DgRect;

// A caller-owned buffer that receives cells in row-major order.
typedef struct {
  void *data;
  // The size of `data` in bytes.
  size_t bytes;
  // The offset in bytes between the starts of consecutive rows, or 0 for rows without padding.
  size_t stride;
  // Whether rows are written from bottom to top.
  bool flip_y;
} DgBuffer;

typedef struct {
  // The maximum cache size in bytes.
  uint64_t budget;
  // The side length of a chunk, in cells.
  uint32_t chunk;
  // The distance beyond the view, in cells, within which chunks are prefetched.
  uint32_t margin;
  // Whether a background thread generates the chunks. If false, call dg_live_work each frame.
  bool background;
} DgLiveOptions;

// An array of `count` elements that a handle owns. The function that returns it documents the element type.
typedef struct {
  const void *items;
  size_t count;
} DgList;

// Cache statistics. `hits`, `misses`, `waits` and `queued` count blocks of 256x256 cells.
typedef struct {
  uint64_t hits;
  uint64_t misses;
  // The number of blocks that an edit or a query had to wait for.
  uint64_t waits;
  uint64_t queued;
  uint64_t cached_bytes;
  uint64_t edit_bytes;
} DgCounters;

typedef struct {
  // The remaining health. `health` and `full_health` are both 0 if the cell is unbreakable.
  uint32_t health;
  uint32_t full_health;
  uint8_t material;
  // The damage stage: 1 to 3 as damage increases, and 4 once the cell is destroyed.
  uint8_t stage;
  bool is_floor;
} DgCell;

// The coordinates of a cell. `x` increases to the right and `y` increases downward.
typedef struct {
  int64_t x;
  int64_t y;
} DgPoint;

// A request for the sites, rooms and entities of one kind that are nearest to a cell.
typedef struct {
  // The cell from which distances are measured.
  DgPoint origin;
  // The inclusive maximum distance of a result in cells, or 0 for the default of the `locate` command.
  uint64_t max_distance;
  DgText kind;
} DgLocateQuery;

// A site, room or entity that matches a DgLocateQuery.
typedef struct {
  uint64_t id;
  // The position of a site or an entity, or the center of a room.
  DgPoint at;
  // The Euclidean distance from the query's `origin`, in cells.
  double distance;
  // The seed of a site, or 0 for a room or an entity.
  uint64_t seed;
  // 0 for a site, 1 for a room and 2 for an entity.
  int32_t category;
} DgLocation;

typedef struct {
  const char *name;
  DgKind kind;
} DgLayer;

typedef struct {
  const char *name;
  // The color, encoded as 0xrrggbb.
  uint32_t color;
  uint32_t hardness;
  bool solid;
  bool unbreakable;
} DgMaterial;

typedef struct {
  // The room id. Ids start at 1.
  uint64_t id;
  // The bounding rectangle of the room's floor.
  DgRect bounds;
  DgPoint center;
  const char *kind;
} DgRoom;

// The ids of two rooms that are connected by open cells.
typedef struct {
  uint64_t a;
  uint64_t b;
} DgLink;

typedef struct {
  uint64_t id;
  DgRect bounds;
  uint64_t room;
  // The direction out of `room`: 0 is north, 1 east, 2 south and 3 west.
  int32_t facing;
  // The lock index, or -1 if the door has no lock.
  int32_t lock;
} DgDoor;

typedef struct {
  uint64_t id;
  DgPoint at;
  // The id of the containing room, or 0 if the entity is outside every room.
  uint64_t room;
  const char *kind;
  // The index of the lock that the entity opens, or -1 if it is not a key.
  int32_t opens;
  bool blocks;
} DgEntity;

typedef struct {
  DgPoint at;
  uint8_t material;
} DgDestroyed;

// A point of interest, such as a village.
typedef struct {
  uint64_t id;
  DgPoint at;
  // A seed that is unique to the site, for a map such as a dungeon below it.
  uint64_t seed;
  const char *kind;
} DgSite;

// A road between two sites.
typedef struct {
  uint64_t id;
  // The ids of the sites at the first and the last point. They may be outside the map.
  uint64_t sites[2];
  // The vertices of the center line, as a list of DgPoint.
  DgList points;
  uint32_t width;
} DgRoad;

// A section of river that has one width and no confluence between its ends.
typedef struct {
  uint64_t id;
  // The id of the river that starts at the last point, or 0 if this one ends in the sea or a lake.
  uint64_t downstream;
  // The vertices of the center line from upstream to downstream, as a list of DgPoint.
  DgList points;
  uint32_t width;
} DgRiver;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Creates a generator from `recipe`, a preset name or the path of a TOML file, and reads the files that the
// recipe references. Each element of `settings` has the form "size=80x60", "level=3", "storey=1",
// "theme=snow", "layers=floor,height", "features=false" or "fill.wall=0.5".
//
// # Safety
// `settings` must point to `count` strings. It may be null if `count` is 0.
DgStatus dg_generator_open(DgText recipe, const DgText *settings, size_t count, DgGenerator **out);

// Creates a generator from the recipe text `toml`. `settings` has the same format as in dg_generator_open.
//
// # Safety
// `settings` must point to `count` strings. It may be null if `count` is 0.
DgStatus dg_generator_parse(DgText toml, const DgText *settings, size_t count, DgGenerator **out);

// Creates a generator as dg_generator_open does. A step whose path is the name of one of `assets` reads that
// layer as it would read a .npy file of the same cells. If several assets have the same name, the last is
// used.
//
// # Safety
// `settings` must point to `count` strings, and `assets` to `asset_count` layers. Either may be null if its
// count is 0.
DgStatus dg_generator_open_with_assets(DgText recipe,
                                       const DgText *settings,
                                       size_t count,
                                       const DgInputLayer *assets,
                                       size_t asset_count,
                                       DgGenerator **out);

// Creates a generator from the recipe text `toml`, with `assets` as in dg_generator_open_with_assets.
//
// # Safety
// `settings` must point to `count` strings, and `assets` to `asset_count` layers. Either may be null if its
// count is 0.
DgStatus dg_generator_parse_with_assets(DgText toml,
                                        const DgText *settings,
                                        size_t count,
                                        const DgInputLayer *assets,
                                        size_t asset_count,
                                        DgGenerator **out);

// Frees a generator, or does nothing if the pointer is null. Maps and live worlds created from it remain
// valid.
void dg_generator_free(DgGenerator *_generator);

// Writes to `out` a string with one warning per line for each recipe setting that has no effect. The string is
// normally empty, and is valid until `generator` is freed. Show the warnings to the recipe's author.
DgStatus dg_generator_get_warnings(const DgGenerator *generator,
                                   const char **out);

// Writes the bounds of the world to `out`. The width or height is 0 along an endless axis.
DgStatus dg_generator_rect(const DgGenerator *generator, DgRect *out);

// Writes to `out` the size in bytes of one cell of `layer` in a batch, as dg_map_cell_bytes does for a map.
DgStatus dg_batch_cell_bytes(const DgGenerator *generator, DgText layer, uint32_t *out);

// Converts `text` to a seed with the same rules as the --seed flag, and writes the seed to `out`.
DgStatus dg_seed(DgText text, uint64_t *out);

// Generates `window` into `map`, or the entire world if `window` is null.
DgStatus dg_generate(const DgGenerator *generator, uint64_t seed, const DgRect *window, DgMap *map);

// Generates `count` maps in parallel and writes `layer` of each to `buffer` contiguously. The maps are those
// of the `batch` command, starting at index `first`. `window` may be null. `buffer.stride` must be 0, and
// `buffer.flip_y` must be false.
DgStatus dg_batch(const DgGenerator *generator,
                  uint64_t seed,
                  uint64_t first,
                  uint64_t count,
                  const DgRect *window,
                  DgText layer,
                  const DgBuffer *buffer);

// Bakes `window`, or the entire world if `window` is null, to the .dlv file at `path`.
DgStatus dg_bake(const DgGenerator *generator, uint64_t seed, const DgRect *window, DgText path);

// Fills `map` with copies of `layers`, which must have the same size. If there are materials but no layer
// "floor", the floor is the cells whose material is not solid. `style` is null, or recipe text whose `theme`,
// [[material]], [[style]] and [tileset] apply to the map. `seed` selects among the variants of each tile.
//
// # Safety
// `layers` must point to `count` layers.
DgStatus dg_map_from_layers(const DgInputLayer *layers,
                            size_t count,
                            DgText style,
                            uint64_t seed,
                            DgMap *map);

// Writes the default options to `out`. Passing a null `options` pointer selects the same defaults.
DgStatus dg_live_defaults(DgLiveOptions *out);

// Creates a live world from `generator` and `seed`.
DgStatus dg_live_new(const DgGenerator *generator, uint64_t seed, const DgLiveOptions *options, DgLive **out);

// Opens a live world from the .dlv file or save file at `path`.
DgStatus dg_live_open(DgText path, const DgLiveOptions *options, DgLive **out);

// Stops the background thread and frees the live world, or does nothing if the pointer is null.
void dg_live_free(DgLive *_live);

// Writes the palette to `out`, as a list of DgMaterial that is valid until `live` is freed. Other calls
// identify a material by its index in this list.
DgStatus dg_live_materials(const DgLive *live, DgList *out);

// Sets the visible rectangle to `view`. The call never blocks.
DgStatus dg_live_set_view(DgLive *live, const DgRect *view);

// Writes two lists of DgRect: the chunks that became available to `arrived`, nearest first, and the chunks
// that exited the view to `left`. Process `left` first. The call never blocks.
DgStatus dg_live_poll(DgLive *live, DgList *arrived, DgList *left);

// Generates at most `blocks` blocks if there is no background thread. Writes to `out` whether more blocks
// are pending.
DgStatus dg_live_work(DgLive *live, uint32_t blocks, bool *out);

// Writes the cache statistics of `live` to `out`.
DgStatus dg_live_counters(DgLive *live, DgCounters *out);

// Writes one byte to `buffer` for each cell of `window`. `channel` is "floor", "material" or "stage", or
// "sides", "blob" or "dual" for the cell's autotile index in that set.
DgStatus dg_live_fill(DgLive *live, const DgRect *window, DgText channel, const DgBuffer *buffer);

// Reads the current state of `window` into `map`, which provides its features and tiles.
DgStatus dg_live_read(DgLive *live, const DgRect *window, DgMap *map);

// Writes the state of the cell at (`x`, `y`) to `out`.
DgStatus dg_live_cell(DgLive *live, int64_t x, int64_t y, DgCell *out);

// Subtracts `amount` from the health of each solid cell in `area`, and writes a list of DgDestroyed to `out`.
// A negative `amount` restores health, and INT64_MAX destroys every breakable cell.
DgStatus dg_live_damage(DgLive *live, const DgRect *area, int64_t amount, DgList *out);

// Applies damage as dg_live_damage does, to the disc of `radius` cells around (`x`, `y`).
DgStatus dg_live_blast(DgLive *live, int64_t x, int64_t y, uint32_t radius, int64_t amount, DgList *out);

// Sets each cell of `area` to the material with index `material`.
DgStatus dg_live_build(DgLive *live, const DgRect *area, uint8_t material);

// Runs one tick of material spreading in `area`, and writes the number of changed cells to `out`.
//
// # Safety
// `turns` must point to `count` pairs of bytes, each a source material index and a target material index.
DgStatus dg_live_spread(DgLive *live,
                        const DgRect *area,
                        const uint8_t *turns,
                        size_t count,
                        uint32_t min_neighbors,
                        double chance,
                        uint64_t tick,
                        uint64_t *out);

// Returns and clears the changes since the previous call. Writes the edited cells to `cells`, as a list of
// DgPoint, and one dirty rectangle per chunk to `rects`, as a list of DgRect.
DgStatus dg_live_take_dirty(DgLive *live, DgList *cells, DgList *rects);

// Finds a path as dg_map_path does, within `bound` cells of the bounding rectangle of the two endpoints.
DgStatus dg_live_path(DgLive *live,
                      int64_t from_x,
                      int64_t from_y,
                      int64_t to_x,
                      int64_t to_y,
                      DgText moves,
                      uint32_t bound,
                      DgList *out);

// Writes the cells that are visible from (`x`, `y`) within `radius` to `out`, as a list of DgPoint.
DgStatus dg_live_field_of_view(DgLive *live, int64_t x, int64_t y, uint32_t radius, DgList *out);

// Computes visibility as dg_live_field_of_view does. If `block_diagonals` is true, two walls that touch only
// at a corner block the line of sight between them.
DgStatus dg_live_compute_field_of_view(DgLive *live,
                                       int64_t x,
                                       int64_t y,
                                       uint32_t radius,
                                       bool block_diagonals,
                                       DgList *out);

// Writes to `cuts` whether filling `area` would disconnect the floor within `reach` cells of it. Writes to
// `out` the cells to dig to reconnect it, as a list of DgPoint, which is empty if no repair exists.
DgStatus dg_live_would_cut(DgLive *live, const DgRect *area, uint32_t reach, bool *cuts, DgList *out);

// Stores a copy of the application-defined bytes in `data`, which are saved and loaded with the edits.
//
// # Safety
// `data` must point to `count` bytes.
DgStatus dg_live_set_host_data(DgLive *live, const uint8_t *data, size_t count);

// Writes the host data to `out`, as a list of bytes that is valid until the data is next set or loaded.
DgStatus dg_live_host_data(DgLive *live, DgList *out);

// Writes a save file to `path`. An existing file is replaced only after the new file is complete.
DgStatus dg_live_save(DgLive *live, DgText path);

// Replaces the edits of `live` with those in the save file at `path`, which must have the same recipe and
// seed.
DgStatus dg_live_load(DgLive *live, DgText path);

// Finds the `count` nearest features that match `query` in the world of `seed`, without generating its cells.
// Writes them to `locations`, ordered by distance and then by id, and writes their number to `out`. That number
// is less than `count` if the search reached the bounds of the world or the maximum distance.
//
// # Safety
// `locations` must point to `count` writable elements.
DgStatus dg_generator_locate(const DgGenerator *generator,
                             uint64_t seed,
                             const DgLocateQuery *query,
                             DgLocation *locations,
                             size_t count,
                             size_t *out);

// Finds the nearest features in the baked rectangle of `world`, as dg_generator_locate does.
//
// # Safety
// `locations` must point to `count` writable elements.
DgStatus dg_world_locate(const DgWorld *world,
                         const DgLocateQuery *query,
                         DgLocation *locations,
                         size_t count,
                         size_t *out);

// Finds the nearest features of `live`, as dg_generator_locate does. Edits do not affect the result.
//
// # Safety
// `locations` must point to `count` writable elements.
DgStatus dg_live_locate(const DgLive *live,
                        const DgLocateQuery *query,
                        DgLocation *locations,
                        size_t count,
                        size_t *out);

// Creates an empty map and writes its handle to `out`.
DgStatus dg_map_new(DgMap **out);

// Frees a map, or does nothing if the pointer is null.
void dg_map_free(DgMap *_map);

// Writes the window of `map` to `out`.
DgStatus dg_map_rect(const DgMap *map, DgRect *out);

// Writes to `out` the size in bytes of one cell of `layer`: 4 for a field, and otherwise 1.
DgStatus dg_map_cell_bytes(const DgMap *map, DgText layer, uint32_t *out);

// Copies the cells of `layer` to `buffer`. In the layer "floor", 1 means walkable.
DgStatus dg_map_copy(const DgMap *map, DgText layer, const DgBuffer *buffer);

// Writes to `buffer` a uint16_t tile id for each cell of `window`, or of the entire map if `window` is null.
// `layer` is "ground", "wall", "prop" or "effect". The tiles of adjacent windows are seamless. The call is
// fastest if `map` extends one cell beyond `window` on each side.
DgStatus dg_map_tiles(const DgMap *map, DgText layer, const DgRect *window, const DgBuffer *buffer);

// Writes the layers of `map` to `out`, as a list of DgLayer.
DgStatus dg_map_layers(DgMap *map, DgList *out);

// Writes the palette of `layer` to `out`, as a list of DgMaterial that is indexed by cell value.
DgStatus dg_map_materials(DgMap *map, DgText layer, DgList *out);

// Writes the rooms of `map` to `out`, as a list of DgRoom.
DgStatus dg_map_rooms(DgMap *map, DgList *out);

// Writes the room links of `map` to `out`, as a list of DgLink.
DgStatus dg_map_links(DgMap *map, DgList *out);

// Writes the doors of `map` to `out`, as a list of DgDoor.
DgStatus dg_map_doors(DgMap *map, DgList *out);

// Writes the entities of `map` to `out`, as a list of DgEntity.
DgStatus dg_map_entities(DgMap *map, DgList *out);

// Writes the sites of `map` to `out`, as a list of DgSite.
DgStatus dg_map_sites(DgMap *map, DgList *out);

// Writes the roads of `map` to `out`, as a list of DgRoad.
DgStatus dg_map_roads(DgMap *map, DgList *out);

// Writes the rivers of `map` to `out`, as a list of DgRiver.
DgStatus dg_map_rivers(DgMap *map, DgList *out);

// Writes to `out` a JSON string in the .json map format, without the cells. It includes the corridors, zones,
// assets, properties and the report.
DgStatus dg_map_json(DgMap *map, const char **out);

// Writes every cell of a shortest path to `out`, as a list of DgPoint. The list is empty if no path exists.
// `moves` is "four" or "octile".
DgStatus dg_map_path(DgMap *map,
                     int64_t from_x,
                     int64_t from_y,
                     int64_t to_x,
                     int64_t to_y,
                     DgText moves,
                     DgList *out);

// Saves `map` to `path` in the format that the file extension selects. A null `layer` selects the floor.
DgStatus dg_map_save(const DgMap *map, DgText path, DgText layer);

// Returns the message of the calling thread's last error. The string is valid until that thread's next error.
const char *dg_last_error(void);

// Returns the library version, such as "1.2.3".
const char *dg_version(void);

// Opens the .dlv file at `path`. This call reads only the file header.
DgStatus dg_world_open(DgText path, DgWorld **out);

// Frees a world, or does nothing if the pointer is null.
void dg_world_free(DgWorld *_world);

// Writes the bounds of the baked cells to `out`.
DgStatus dg_world_rect(const DgWorld *world, DgRect *out);

// Reads `window` into `map`, or all baked cells if `window` is null.
DgStatus dg_world_read(const DgWorld *world, const DgRect *window, DgMap *map);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* DELVEGEN_H */
