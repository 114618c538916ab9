// Prints a dungeon, its room kinds, and the length of the shortest path from the first room to the last.

#include <delvegen.h>
#include <stdio.h>
#include <stdlib.h>

static void check_status(DgStatus status) {
  if (status != DG_OK) {
    fprintf(stderr, "%s\n", dg_last_error());
    exit(1);
  }
}

int main(void) {
  DgText settings[] = {"size=80x60"};
  DgGenerator *generator;
  DgMap *map;
  check_status(dg_generator_open("dungeon", settings, 1, &generator));
  check_status(dg_map_new(&map));
  check_status(dg_generate(generator, 1, NULL, map));

  uint8_t floor[60][80];
  check_status(dg_map_copy(map, "floor", &(DgBuffer){.data = floor, .bytes = sizeof floor}));
  for (int y = 0; y < 60; y++) {
    for (int x = 0; x < 80; x++)
      putchar(floor[y][x] ? '.' : '#');
    putchar('\n');
  }

  DgList room_list, path;
  check_status(dg_map_rooms(map, &room_list));
  const DgRoom *rooms = room_list.items;
  for (size_t index = 0; index < room_list.count; index++)
    puts(rooms[index].kind);
  DgPoint from = rooms[0].center, to = rooms[room_list.count - 1].center;
  check_status(dg_map_path(map, from.x, from.y, to.x, to.y, "four", &path));
  printf("%zu cells from the first room to the last\n", path.count);

  dg_map_free(map);
  dg_generator_free(generator);
}
