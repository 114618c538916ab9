#!/usr/bin/env bash
# Profiles a recipe, or a job of benches/jobs.rs, on one thread and lists the hottest functions.
#   profiling/profile.sh cave-world --size 8192x8192
#   SORT=srcline profiling/profile.sh --job regions-cave
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
[ $# -gt 0 ] || { sed -n '2,4s/^# //p' "$0" >&2; exit 2; }
build_executable() {
  # v0 mangling preserves the kernel's name in the symbol of each SIMD-dispatched instantiation.
  RUSTFLAGS="-C symbol-mangling-version=v0" cargo build --quiet --manifest-path "$root/Cargo.toml" --profile profiling --message-format=json-render-diagnostics "$@" |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}
if [ "$1" = --job ]; then
  command=("$(build_executable --bench jobs | grep /jobs-)" --bench --profile-time 3 --exact "$2/run")
else
  command=("$(build_executable --bin delvegen)" bench "$@" --threads 1 --seconds 3)
fi
profile_path=$root/target/perf.data
perf record --quiet --output "$profile_path" -- "${command[@]}"
perf report --input "$profile_path" --stdio --quiet --percent-limit 0.7 --sort "${SORT:-symbol}" |
  c++filt | sed -E 's/\[[0-9a-f]+\]//g; s/fearless_simd::[^ ]*vectorize_//; s/<fearless_simd[^>]*>:://; s/delvegen:://g; s/ +- +- *$//' | grep . | cut -c1-160
