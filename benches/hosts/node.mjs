// Implements the benchmark jobs of run.py that the JavaScript API supports.

import { Generator, load } from "../../bindings/js/delvegen.js";

function runBenchmark(jobName, iterationCount, operation) {
  const durations = Array.from({ length: 20 }, (_, round) => {
    const start = performance.now();
    for (let seed = round * iterationCount; seed < (round + 1) * iterationCount; seed++) operation(seed);
    return (performance.now() - start) / 1000 / iterationCount;
  });
  console.log(jobName, Math.min(...durations));
}

await load();
const [cave, world] = [new Generator("cave"), new Generator("cave-world")];
runBenchmark("map", 2000, (seed) => cave.generate(seed));
runBenchmark("window", 1, (seed) => world.window(seed, -2000, -2000, 4096, 4096));
