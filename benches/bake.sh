#!/usr/bin/env bash
# Compares bake throughput with in-memory throughput, and reports peak memory. Requires GNU time.
# Usage: benches/bake.sh [RECIPE [WxH [WxH-IN-MEMORY]]]
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --quiet --release
recipe=${1:-cave-world} size=${2:-65536x65536} in_memory_size=${3:-16384x16384}
trap 'rm -f target/bench.dlv target/bench.time' EXIT

echo "in memory, 1 thread: $(target/release/delvegen bench "$recipe" --size "$in_memory_size" --threads 1 | sed -n 's/.*maps\/s, //p')"
for threads in 1 2 1 2 1 2; do
  rm -f target/bench.dlv
  summary=$(/usr/bin/time -f %M -o target/bench.time \
    target/release/delvegen bake "$recipe" --size "$size" --seed 1 --threads $threads -o target/bench.dlv)
  echo "threads $threads: ${summary%%:*}, peak $(($(cat target/bench.time) / 1024)) MiB"
done
