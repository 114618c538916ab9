// Implements the benchmark jobs of run.py in C.

#include <assert.h>
#include <delvegen.h>
#include <stdio.h>
#include <time.h>

static DgGenerator *cave, *world;
static DgMap *map;
static uint8_t cells[4096 * 4096];
static const DgBuffer buffer = {.data = cells, .bytes = sizeof cells};

static DgStatus generate_map(uint64_t seed) {
  return dg_generate(cave, seed, NULL, map) | dg_map_copy(map, "floor", &buffer);
}

static DgStatus generate_batch(uint64_t seed) { return dg_batch(cave, seed, 0, 2000, NULL, "floor", &buffer); }

static DgStatus generate_window(uint64_t seed) {
  return dg_generate(world, seed, &(DgRect){-2000, -2000, 4096, 4096}, map) | dg_map_copy(map, "floor", &buffer);
}

static void run_benchmark(const char *job_name, int iteration_count, DgStatus operation(uint64_t)) {
  double min_seconds = 1e9;
  for (int round = 0; round < 20; round++) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int seed = round * iteration_count; seed < (round + 1) * iteration_count; seed++)
      assert(operation(seed) == DG_OK);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double seconds = (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9;
    min_seconds = seconds < min_seconds ? seconds : min_seconds;
  }
  printf("%s %g\n", job_name, min_seconds / iteration_count);
}

int main(void) {
  dg_generator_open("cave", NULL, 0, &cave);
  dg_generator_open("cave-world", NULL, 0, &world);
  dg_map_new(&map);
  run_benchmark("map", 2000, generate_map);
  run_benchmark("batch", 1, generate_batch);
  run_benchmark("window", 1, generate_window);
}
