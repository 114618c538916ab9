-- Generated together with delvegen.h, which documents each declaration.
return [[

typedef enum {
  DG_OK = 0,
  DG_BAD_ARGUMENT = 1,
  DG_BAD_RECIPE = 2,
  DG_TOO_LARGE = 3,
  DG_NO_MAP = 4,
  DG_IO = 5,
  DG_BAD_FILE = 6,
  DG_PANIC = 7,
} DgStatus;

typedef enum {
  DG_PLANE = 0,
  DG_FIELD = 1,
  DG_MATERIALS = 2,
} DgKind;

typedef struct DgGenerator DgGenerator;

typedef struct DgLive DgLive;

typedef struct DgMap DgMap;

typedef struct DgWorld DgWorld;

typedef const char *DgText;

typedef struct {
  DgText name;
  uint32_t kind;
  uint64_t width;
  uint64_t height;
  size_t stride;
  const void *data;
} DgInputLayer;

typedef struct {
  int64_t x;
  int64_t y;
  uint64_t width;
  uint64_t height;
} DgRect;

typedef struct {
  void *data;
  size_t bytes;
  size_t stride;
  bool flip_y;
} DgBuffer;

typedef struct {
  uint64_t budget;
  uint32_t chunk;
  uint32_t margin;
  bool background;
} DgLiveOptions;

typedef struct {
  const void *items;
  size_t count;
} DgList;

typedef struct {
  uint64_t hits;
  uint64_t misses;
  uint64_t waits;
  uint64_t queued;
  uint64_t cached_bytes;
  uint64_t edit_bytes;
} DgCounters;

typedef struct {
  uint32_t health;
  uint32_t full_health;
  uint8_t material;
  uint8_t stage;
  bool is_floor;
} DgCell;

typedef struct {
  int64_t x;
  int64_t y;
} DgPoint;

typedef struct {
  DgPoint origin;
  uint64_t max_distance;
  DgText kind;
} DgLocateQuery;

typedef struct {
  uint64_t id;
  DgPoint at;
  double distance;
  uint64_t seed;
  int32_t category;
} DgLocation;

typedef struct {
  const char *name;
  DgKind kind;
} DgLayer;

typedef struct {
  const char *name;
  uint32_t color;
  uint32_t hardness;
  bool solid;
  bool unbreakable;
} DgMaterial;

typedef struct {
  uint64_t id;
  DgRect bounds;
  DgPoint center;
  const char *kind;
} DgRoom;

typedef struct {
  uint64_t a;
  uint64_t b;
} DgLink;

typedef struct {
  uint64_t id;
  DgRect bounds;
  uint64_t room;
  int32_t facing;
  int32_t lock;
} DgDoor;

typedef struct {
  uint64_t id;
  DgPoint at;
  uint64_t room;
  const char *kind;
  int32_t opens;
  bool blocks;
} DgEntity;

typedef struct {
  DgPoint at;
  uint8_t material;
} DgDestroyed;

typedef struct {
  uint64_t id;
  DgPoint at;
  uint64_t seed;
  const char *kind;
} DgSite;

typedef struct {
  uint64_t id;
  uint64_t sites[2];
  DgList points;
  uint32_t width;
} DgRoad;

typedef struct {
  uint64_t id;
  uint64_t downstream;
  DgList points;
  uint32_t width;
} DgRiver;

DgStatus dg_generator_open(DgText recipe, const DgText *settings, size_t count, DgGenerator **out);

DgStatus dg_generator_parse(DgText toml, const DgText *settings, size_t count, DgGenerator **out);

DgStatus dg_generator_open_with_assets(DgText recipe,
                                       const DgText *settings,
                                       size_t count,
                                       const DgInputLayer *assets,
                                       size_t asset_count,
                                       DgGenerator **out);

DgStatus dg_generator_parse_with_assets(DgText toml,
                                        const DgText *settings,
                                        size_t count,
                                        const DgInputLayer *assets,
                                        size_t asset_count,
                                        DgGenerator **out);

void dg_generator_free(DgGenerator *_generator);

DgStatus dg_generator_get_warnings(const DgGenerator *generator, const char **out);

DgStatus dg_generator_rect(const DgGenerator *generator, DgRect *out);

DgStatus dg_batch_cell_bytes(const DgGenerator *generator, DgText layer, uint32_t *out);

DgStatus dg_seed(DgText text, uint64_t *out);

DgStatus dg_generate(const DgGenerator *generator, uint64_t seed, const DgRect *window, DgMap *map);

DgStatus dg_batch(const DgGenerator *generator,
                  uint64_t seed,
                  uint64_t first,
                  uint64_t count,
                  const DgRect *window,
                  DgText layer,
                  const DgBuffer *buffer);

DgStatus dg_bake(const DgGenerator *generator, uint64_t seed, const DgRect *window, DgText path);

DgStatus dg_map_from_layers(const DgInputLayer *layers,
                            size_t count,
                            DgText style,
                            uint64_t seed,
                            DgMap *map);

DgStatus dg_live_defaults(DgLiveOptions *out);

DgStatus dg_live_new(const DgGenerator *generator, uint64_t seed, const DgLiveOptions *options, DgLive **out);

DgStatus dg_live_open(DgText path, const DgLiveOptions *options, DgLive **out);

void dg_live_free(DgLive *_live);

DgStatus dg_live_materials(const DgLive *live, DgList *out);

DgStatus dg_live_set_view(DgLive *live, const DgRect *view);

DgStatus dg_live_poll(DgLive *live, DgList *arrived, DgList *left);

DgStatus dg_live_work(DgLive *live, uint32_t blocks, bool *out);

DgStatus dg_live_counters(DgLive *live, DgCounters *out);

DgStatus dg_live_fill(DgLive *live, const DgRect *window, DgText channel, const DgBuffer *buffer);

DgStatus dg_live_read(DgLive *live, const DgRect *window, DgMap *map);

DgStatus dg_live_cell(DgLive *live, int64_t x, int64_t y, DgCell *out);

DgStatus dg_live_damage(DgLive *live, const DgRect *area, int64_t amount, DgList *out);

DgStatus dg_live_blast(DgLive *live, int64_t x, int64_t y, uint32_t radius, int64_t amount, DgList *out);

DgStatus dg_live_build(DgLive *live, const DgRect *area, uint8_t material);

DgStatus dg_live_spread(DgLive *live,
                        const DgRect *area,
                        const uint8_t *turns,
                        size_t count,
                        uint32_t min_neighbors,
                        double chance,
                        uint64_t tick,
                        uint64_t *out);

DgStatus dg_live_take_dirty(DgLive *live, DgList *cells, DgList *rects);

DgStatus dg_live_path(DgLive *live,
                      int64_t from_x,
                      int64_t from_y,
                      int64_t to_x,
                      int64_t to_y,
                      DgText moves,
                      uint32_t bound,
                      DgList *out);

DgStatus dg_live_field_of_view(DgLive *live, int64_t x, int64_t y, uint32_t radius, DgList *out);

DgStatus dg_live_compute_field_of_view(DgLive *live,
                                       int64_t x,
                                       int64_t y,
                                       uint32_t radius,
                                       bool block_diagonals,
                                       DgList *out);

DgStatus dg_live_would_cut(DgLive *live, const DgRect *area, uint32_t reach, bool *cuts, DgList *out);

DgStatus dg_live_set_host_data(DgLive *live, const uint8_t *data, size_t count);

DgStatus dg_live_host_data(DgLive *live, DgList *out);

DgStatus dg_live_save(DgLive *live, DgText path);

DgStatus dg_live_load(DgLive *live, DgText path);

DgStatus dg_generator_locate(const DgGenerator *generator,
                             uint64_t seed,
                             const DgLocateQuery *query,
                             DgLocation *locations,
                             size_t count,
                             size_t *out);

DgStatus dg_world_locate(const DgWorld *world,
                         const DgLocateQuery *query,
                         DgLocation *locations,
                         size_t count,
                         size_t *out);

DgStatus dg_live_locate(const DgLive *live,
                        const DgLocateQuery *query,
                        DgLocation *locations,
                        size_t count,
                        size_t *out);

DgStatus dg_map_new(DgMap **out);

void dg_map_free(DgMap *_map);

DgStatus dg_map_rect(const DgMap *map, DgRect *out);

DgStatus dg_map_cell_bytes(const DgMap *map, DgText layer, uint32_t *out);

DgStatus dg_map_copy(const DgMap *map, DgText layer, const DgBuffer *buffer);

DgStatus dg_map_tiles(const DgMap *map, DgText layer, const DgRect *window, const DgBuffer *buffer);

DgStatus dg_map_layers(DgMap *map, DgList *out);

DgStatus dg_map_materials(DgMap *map, DgText layer, DgList *out);

DgStatus dg_map_rooms(DgMap *map, DgList *out);

DgStatus dg_map_links(DgMap *map, DgList *out);

DgStatus dg_map_doors(DgMap *map, DgList *out);

DgStatus dg_map_entities(DgMap *map, DgList *out);

DgStatus dg_map_sites(DgMap *map, DgList *out);

DgStatus dg_map_roads(DgMap *map, DgList *out);

DgStatus dg_map_rivers(DgMap *map, DgList *out);

DgStatus dg_map_json(DgMap *map, const char **out);

DgStatus dg_map_path(DgMap *map,
                     int64_t from_x,
                     int64_t from_y,
                     int64_t to_x,
                     int64_t to_y,
                     DgText moves,
                     DgList *out);

DgStatus dg_map_save(const DgMap *map, DgText path, DgText layer);

const char *dg_last_error(void);

const char *dg_version(void);

DgStatus dg_world_open(DgText path, DgWorld **out);

void dg_world_free(DgWorld *_world);

DgStatus dg_world_rect(const DgWorld *world, DgRect *out);

DgStatus dg_world_read(const DgWorld *world, const DgRect *window, DgMap *map);

]]
