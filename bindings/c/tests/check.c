// Usage: check CATALOGUE, with a writable working directory.

#include <assert.h>
#include <delvegen.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ASSERT_OK(call) assert((call) == DG_OK || (puts(dg_last_error()), 0))
#define ASSERT_ERROR(call, status, expected_message)                                                                   \
  assert((call) == (status) && strstr(dg_last_error(), expected_message))
#define BUFFER(array) (&(DgBuffer){.data = (array), .bytes = sizeof(array)})

static DgMap *map;

static DgGenerator *open_preset(const char *name) {
  DgGenerator *generator;
  ASSERT_OK(dg_generator_open(name, NULL, 0, &generator));
  return generator;
}

static uint32_t update_crc(uint32_t crc, uint32_t word) {
  crc ^= word;
  for (int bit = 0; bit < 32; bit++)
    crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
  return crc;
}

static void test_catalogue_checksums_match(const char *path) {
  FILE *file = fopen(path, "r");
  char name[64];
  uint64_t seed;
  uint32_t expected_crc, case_count = 0;
  DgRect rect;
  while (fscanf(file, "%63s %" SCNu64 " %" SCNd64 ",%" SCNd64 ",%" SCNu64 "x%" SCNu64 " %" SCNx32, name, &seed, &rect.x,
                &rect.y, &rect.width, &rect.height, &expected_crc) == 7) {
    DgGenerator *generator = open_preset(name);
    DgList layers;
    ASSERT_OK(dg_generate(generator, seed, &rect, map));
    ASSERT_OK(dg_map_layers(map, &layers));
    size_t cell_count = rect.width * rect.height;
    uint32_t crc = UINT32_MAX, *words = malloc(4 * cell_count);
    for (size_t index = 0; index < layers.count; index++) {
      DgLayer layer = ((const DgLayer *)layers.items)[index];
      ASSERT_OK(dg_map_copy(map, layer.name, &(DgBuffer){.data = words, .bytes = 4 * cell_count}));
      for (size_t cell = 0; cell < cell_count; cell++)
        crc = update_crc(crc, layer.kind == DG_FIELD ? words[cell] : ((uint8_t *)words)[cell]);
    }
    assert(~crc == expected_crc || (puts(name), 0));
    case_count++;
    free(words);
    dg_generator_free(generator);
  }
  assert(feof(file) && case_count > 100);
  fclose(file);
}

static void test_strided_flipped_batched_and_baked_outputs_match(void) {
  static uint8_t contiguous[60][80], padded[60][96], batch[5][60][80], batch_tail[2][60][80];
  DgGenerator *cave = open_preset("cave");
  DgWorld *world;
  ASSERT_OK(dg_generate(cave, 1, NULL, map));
  ASSERT_OK(dg_map_copy(map, "floor", BUFFER(contiguous)));
  ASSERT_OK(dg_bake(cave, 1, NULL, "cave.dlv"));
  ASSERT_OK(dg_world_open("cave.dlv", &world));
  ASSERT_OK(dg_generate(cave, 2, NULL, map));
  ASSERT_OK(dg_world_read(world, NULL, map));
  memset(padded, 9, sizeof padded);
  ASSERT_OK(dg_map_copy(map, "floor", &(DgBuffer){padded, sizeof padded, 96, true}));
  for (int y = 0; y < 60; y++)
    assert(memcmp(contiguous[y], padded[59 - y], 80) == 0 && padded[y][80] == 9 && padded[y][95] == 9);
  ASSERT_OK(dg_batch(cave, 1, 0, 5, NULL, "floor", BUFFER(batch)));
  ASSERT_OK(dg_batch(cave, 1, 3, 2, NULL, "floor", BUFFER(batch_tail)));
  assert(memcmp(batch[3], batch_tail, sizeof batch_tail) == 0 && memcmp(batch[0], batch[1], sizeof contiguous) != 0);
  dg_world_free(world);
  dg_generator_free(cave);
}

static void test_live_world_streams_edits_and_saves(void) {
  DgGenerator *rock;
  DgLive *live;
  DgLiveOptions options;
  DgList arrived, left, destroyed, cells, rects;
  DgCell cell;
  bool has_pending_blocks;
  ASSERT_OK(dg_generator_parse("step = [{ op = 'fill', wall = 1 }]", NULL, 0, &rock));
  ASSERT_OK(dg_live_defaults(&options));
  options.margin = 0;
  ASSERT_OK(dg_live_new(rock, 1, &options, &live));
  dg_generator_free(rock);
  ASSERT_OK(dg_live_set_view(live, &(DgRect){-16, 0, 32, 16}));
  do
    ASSERT_OK(dg_live_work(live, 1, &has_pending_blocks));
  while (has_pending_blocks);
  ASSERT_OK(dg_live_poll(live, &arrived, &left));
  assert(arrived.count == 2 && left.count == 0 && ((const DgRect *)arrived.items)->x == -16);
  ASSERT_OK(dg_live_blast(live, -3, 5, 1, 100, &destroyed));
  assert(destroyed.count == 5 && ((const DgDestroyed *)destroyed.items)[2].at.x == -3);
  ASSERT_OK(dg_live_take_dirty(live, &cells, &rects));
  assert(cells.count == 5 && rects.count == 1 && ((const DgRect *)rects.items)->width == 5);
  ASSERT_OK(dg_live_damage(live, &(DgRect){9, 9, 1, 1}, 50, &destroyed));
  ASSERT_OK(dg_live_set_host_data(live, (const uint8_t *)"abc", 3));
  ASSERT_OK(dg_live_save(live, "game.dls"));
  dg_live_free(live);

  uint8_t row[5];
  ASSERT_OK(dg_live_open("game.dls", NULL, &live));
  ASSERT_OK(dg_live_fill(live, &(DgRect){-5, 5, 5, 1}, "stage", BUFFER(row)));
  ASSERT_OK(dg_live_cell(live, 9, 9, &cell));
  assert(memcmp(row, "\0\4\4\4\0", 5) == 0 && cell.health == 50 && cell.stage == 2 && !cell.is_floor);
  ASSERT_OK(dg_live_path(live, -4, 5, -3, 6, "four", 4, &cells));
  ASSERT_OK(dg_live_host_data(live, &rects));
  assert(cells.count == 3 && rects.count == 3 && memcmp(rects.items, "abc", 3) == 0);
  dg_live_free(live);
}

static void test_invalid_arguments_return_errors(void) {
  DgGenerator *cave = open_preset("cave"), *other_generator = cave;
  DgWorld *world;
  DgList list;
  uint8_t cells[4799];
  ASSERT_ERROR(dg_generator_open("cavee", NULL, 0, &other_generator), DG_BAD_ARGUMENT, "did you mean `cave`");
  assert(other_generator == NULL);
  ASSERT_ERROR(dg_generator_open("cave", (DgText[]){"fill.wall=7"}, 1, &other_generator), DG_BAD_RECIPE, "wall");
  ASSERT_ERROR(dg_generator_open("cave", NULL, 2, &other_generator), DG_BAD_ARGUMENT, "`settings` = null");
  ASSERT_ERROR(dg_generator_open("\xff", NULL, 0, &other_generator), DG_BAD_ARGUMENT, "expected valid UTF-8");
  ASSERT_ERROR(dg_generator_open("cave", NULL, 0, NULL), DG_BAD_ARGUMENT, "`out` = null");
  ASSERT_ERROR(dg_generate(NULL, 1, NULL, map), DG_BAD_ARGUMENT, "`generator` = null");
  ASSERT_ERROR(dg_generate(cave, 1, &(DgRect){0, 0, 1 << 30, 1 << 30}, map), DG_TOO_LARGE, "memory");
  ASSERT_OK(dg_generate(cave, 1, NULL, map));
  ASSERT_ERROR(dg_map_copy(map, "floor", BUFFER(cells)), DG_BAD_ARGUMENT, "4799 bytes");
  ASSERT_ERROR(dg_map_copy(map, "floor", &(DgBuffer){cells, 4799, 79, false}), DG_BAD_ARGUMENT, "stride");
  ASSERT_ERROR(dg_map_copy(map, "floor", &(DgBuffer){cells, 4799, SIZE_MAX, false}), DG_BAD_ARGUMENT, "4799 bytes");
  ASSERT_ERROR(dg_map_copy(map, "floor", &(DgBuffer){.bytes = 4800}), DG_BAD_ARGUMENT, "`buffer.data` = null");
  ASSERT_ERROR(dg_batch(cave, 1, 0, 1, NULL, "floor", BUFFER(cells)), DG_BAD_ARGUMENT, "4799 bytes");
  ASSERT_ERROR(dg_map_path(map, 0, 0, 1, 1, NULL, &list), DG_BAD_ARGUMENT, "`moves` = null");
  ASSERT_ERROR(dg_world_open("none.dlv", &world), DG_IO, "none.dlv");
  ASSERT_ERROR(dg_world_open("game.dls", &world), DG_BAD_FILE, "not a world file");
  ASSERT_OK(dg_generator_open("cave", (DgText[]){"fill.wall=1"}, 1, &other_generator));
  ASSERT_ERROR(dg_generate(other_generator, 1, NULL, map), DG_NO_MAP, "no floor");
  dg_generator_free(other_generator);
  dg_generator_free(cave);
  dg_generator_free(NULL);
}

static void test_window_tiles_and_warnings(void) {
  static uint16_t edge_tiles[64][64], interior_tiles[64][64];
  DgGenerator *generator;
  DgRect window = {0, 0, 64, 64};
  const char *warnings;
  ASSERT_OK(dg_generator_open("cave-world", (DgText[]){"level=3"}, 1, &generator));
  ASSERT_OK(dg_generator_get_warnings(generator, &warnings));
  assert(strstr(warnings, "`level` = 3 has no effect"));
  ASSERT_OK(dg_generate(generator, 1, &(DgRect){-9, -9, 99, 99}, map));
  ASSERT_OK(dg_map_tiles(map, "wall", &window, BUFFER(interior_tiles)));
  ASSERT_OK(dg_generate(generator, 1, &window, map));
  dg_generator_free(generator);
  ASSERT_OK(dg_map_tiles(map, "wall", NULL, BUFFER(edge_tiles)));
  assert(memcmp(edge_tiles, interior_tiles, sizeof interior_tiles) == 0);
}

static void test_invalid_outputs_are_rejected(void) {
  DgGenerator *generator = open_preset("terrain");
  ASSERT_OK(dg_generate(generator, 1, NULL, map));
  ASSERT_OK(dg_map_save(map, "input.txt", NULL));
  dg_generator_free(generator);
  ASSERT_OK(dg_generator_parse("step = [{ op = 'load', path = 'input.txt' }]", NULL, 0, &generator));
  ASSERT_OK(dg_generate(generator, 1, NULL, map));
  ASSERT_ERROR(dg_map_save(map, "./input.txt", NULL), DG_BAD_ARGUMENT, "would replace the input");
  ASSERT_ERROR(dg_map_save(map, "level.tmx", "tiles.wall"), DG_BAD_ARGUMENT, "would not be in the output");
  dg_generator_free(generator);
}

#define MATERIALS "material = [{ name = 'rock' }, { name = 'grass', solid = false }, { name = 'ore' }]\n"

static void test_generator_copies_assets(void) {
  float heights[2][4] = {{-1.5f, 0, 2, 99}, {3, 4, 1e9f, 99}}, actual_heights[2][3];
  uint8_t indices[2][3] = {{0, 1, 2}, {1, 1, 0}}, cells[6];
  DgInputLayer assets[] = {{"heights", DG_FIELD, 3, 2, sizeof heights[0], heights},
                           {"sketch.npy", DG_MATERIALS, 3, 2, 0, indices}};
  const char *recipe = MATERIALS "keep = ['floor', 'height', 'material']\n"
                                 "step = [{ op = 'load', path = 'sketch.npy', layer_kind = 'materials' },"
                                 "{ op = 'load', id = 'heights', path = 'heights', layer_kind = 'field' }]";
  DgGenerator *generator;
  ASSERT_OK(dg_generator_parse_with_assets(recipe, NULL, 0, assets, 2, &generator));
  memset(indices, 7, sizeof indices);
  ASSERT_OK(dg_generate(generator, 1, NULL, map));
  dg_generator_free(generator);
  ASSERT_OK(dg_map_copy(map, "height", BUFFER(actual_heights)));
  assert(memcmp(actual_heights, (float[]){-1.5f, 0, 2, 3, 4, 1e9f}, sizeof actual_heights) == 0);
  ASSERT_OK(dg_map_copy(map, "material", BUFFER(cells)));
  assert(memcmp(cells, "\0\1\2\1\1\0", 6) == 0);
  ASSERT_OK(dg_map_copy(map, "floor", BUFFER(cells)));
  assert(memcmp(cells, "\0\1\0\1\1\0", 6) == 0);

  FILE *file = fopen("assets.toml", "w");
  assert(file);
  fputs(recipe, file);
  fclose(file);
  ASSERT_ERROR(dg_generator_open_with_assets("assets.toml", NULL, 0, assets, 2, &generator), DG_BAD_FILE,
               "the value 7 (at [0, 0]) is not a material");
  ASSERT_ERROR(dg_generator_open_with_assets("assets.toml", NULL, 0, assets, 1, &generator), DG_BAD_ARGUMENT,
               "`sketch.npy`");
  ASSERT_ERROR(dg_generator_open_with_assets("assets.toml", NULL, 0, NULL, 1, &generator), DG_BAD_ARGUMENT,
               "`assets` = null");
}

static void test_map_from_layers_matches_generated_map(void) {
  static uint8_t floor[60][96];
  static uint16_t expected_tiles[60][80], actual_tiles[60][80];
  DgGenerator *cave;
  ASSERT_OK(dg_generator_open("cave", (DgText[]){"theme=snow"}, 1, &cave));
  ASSERT_OK(dg_generate(cave, 5, NULL, map));
  dg_generator_free(cave);
  ASSERT_OK(dg_map_copy(map, "floor", &(DgBuffer){floor, sizeof floor, 96, false}));
  ASSERT_OK(dg_map_tiles(map, "wall", NULL, BUFFER(expected_tiles)));

  uint8_t cells[3];
  ASSERT_OK(dg_map_from_layers(&(DgInputLayer){"material", DG_MATERIALS, 3, 1, 0, "\2\1\0"}, 1, MATERIALS, 0, map));
  ASSERT_OK(dg_map_copy(map, "floor", BUFFER(cells)));
  assert(memcmp(cells, "\0\1\0", 3) == 0);

  ASSERT_OK(dg_map_from_layers(&(DgInputLayer){"floor", DG_PLANE, 80, 60, 96, floor}, 1, "theme = 'snow'", 5, map));
  ASSERT_OK(dg_map_tiles(map, "wall", NULL, BUFFER(actual_tiles)));
  assert(memcmp(actual_tiles, expected_tiles, sizeof expected_tiles) == 0);
}

static void test_invalid_input_layers_return_errors(void) {
  const struct {
    DgInputLayer layer;
    const char *expected_message;
  } cases[] = {
      {{NULL, DG_PLANE, 2, 2, 0, "abcd"}, "`layer.name` = null"},
      {{"floor", 3, 2, 2, 0, "abcd"}, "`layer.kind` = 3"},
      {{"floor", DG_PLANE, 2, 2, 0, NULL}, "`layer.data` = null"},
      {{"floor", DG_PLANE, 2, 2, 1, "abcd"}, "`stride` = 1"},
      {{"floor", DG_PLANE, 2, 2, SIZE_MAX, "abcd"}, "PTRDIFF_MAX"},
      {{"floor", DG_PLANE, 2, 0, 0, NULL}, "shape [0, 2]"},
      {{"material", DG_MATERIALS, 2, 2, 0, "abcd"}, "is not a material"},
  };
  DgRect rect;
  for (size_t index = 0; index < sizeof cases / sizeof *cases; index++)
    ASSERT_ERROR(dg_map_from_layers(&cases[index].layer, 1, NULL, 0, map), DG_BAD_ARGUMENT,
                 cases[index].expected_message);
  ASSERT_ERROR(dg_map_from_layers(NULL, 0, NULL, 0, map), DG_BAD_ARGUMENT, "at least one layer");
  ASSERT_OK(dg_map_rect(map, &rect));
  assert(rect.width == 0);
}

static void test_locate_matches_map_features(void) {
  const char *recipe =
      "step = [{ op = 'noise', frequency = 0.004, into = 'height' }, { op = 'rivers', min_catchment = 3 },"
      " { op = 'fill', wall = 0 }, { op = 'sites', kind = 'village', spacing = 80 }, { op = 'roads' }]";
  DgGenerator *generator;
  DgWorld *world;
  DgLive *live;
  DgList sites, roads, rivers;
  DgLocation locations[2];
  size_t count;
  ASSERT_OK(dg_generator_parse(recipe, (DgText[]){"size=600x600"}, 1, &generator));
  ASSERT_OK(dg_generate(generator, 1, NULL, map));
  ASSERT_OK(dg_map_sites(map, &sites));
  ASSERT_OK(dg_map_roads(map, &roads));
  ASSERT_OK(dg_map_rivers(map, &rivers));
  assert(sites.count > 2 && roads.count > 0 && rivers.count > 0);
  const DgRiver *river = rivers.items;
  assert(river->width > 0 && river->points.count > 1);
  const DgRoad *road = roads.items;
  DgLocateQuery query = {.origin = *(const DgPoint *)road->points.items, .kind = "village"};
  ASSERT_OK(dg_generator_locate(generator, 1, &query, locations, 2, &count));
  assert(count == 2 && locations[0].id == road->sites[0] && locations[0].distance == 0 && locations[1].distance >= 80);

  const DgSite *site = sites.items;
  query = (DgLocateQuery){.origin = {site->at.x - 3, site->at.y + 4}, .max_distance = 5, .kind = site->kind};
  ASSERT_OK(dg_bake(generator, 1, NULL, "villages.dlv"));
  ASSERT_OK(dg_world_open("villages.dlv", &world));
  ASSERT_OK(dg_world_locate(world, &query, locations, 2, &count));
  assert(count == 1 && locations[0].seed == site->seed && locations[0].distance == 5 && locations[0].category == 0);
  ASSERT_OK(dg_live_new(generator, 1, NULL, &live));
  ASSERT_OK(dg_live_locate(live, &query, &locations[1], 1, &count));
  assert(count == 1 && locations[1].id == site->id && locations[1].at.y == site->at.y);

  ASSERT_ERROR(dg_world_locate(world, &query, NULL, 1, &count), DG_BAD_ARGUMENT, "`locations` = null");
  query.kind = "vilage";
  ASSERT_ERROR(dg_live_locate(live, &query, locations, 1, &count), DG_BAD_ARGUMENT, "did you mean `village`");
  dg_live_free(live);
  dg_world_free(world);
  dg_generator_free(generator);
}

int main(int argc, char **argv) {
  assert(argc == 2);
  ASSERT_OK(dg_map_new(&map));
  test_catalogue_checksums_match(argv[1]);
  test_strided_flipped_batched_and_baked_outputs_match();
  test_live_world_streams_edits_and_saves();
  test_invalid_arguments_return_errors();
  test_window_tiles_and_warnings();
  test_invalid_outputs_are_rejected();
  test_generator_copies_assets();
  test_map_from_layers_matches_generated_map();
  test_invalid_input_layers_return_errors();
  test_locate_matches_map_features();
  dg_map_free(map);
}
