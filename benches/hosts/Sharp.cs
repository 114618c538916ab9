// Implements the benchmark jobs of run.py in C#.

using System;
using System.Diagnostics;
using System.Linq;
using Delvegen;

static class HostBenchmark
{
    static void RunBenchmark(string jobName, int iterationCount, Action<ulong> operation) =>
        Console.WriteLine(jobName + " " + Enumerable.Range(0, 20).Min(round =>
        {
            var stopwatch = Stopwatch.StartNew();
            for (var seed = round * iterationCount; seed < (round + 1) * iterationCount; seed++) operation((ulong)seed);
            return stopwatch.Elapsed.TotalSeconds / iterationCount;
        }));

    static void Main()
    {
        Generator cave = new Generator("cave"), world = new Generator("cave-world");
        var map = new Map();
        var cells = new byte[4096 * 4096];
        RunBenchmark("map", 2000, seed => cave.Generate(seed, into: map).CopyTo(cells));
        RunBenchmark("batch", 1, seed => cave.Batch(seed, 2000, cells));
        RunBenchmark("window", 1, seed => world.Generate(seed, new Area(-2000, -2000, 4096, 4096), map).CopyTo(cells));
    }
}
