#!/usr/bin/env bash
# Fuzzes the file readers with a 1 GiB memory limit and a 10 s timeout per input.
# Usage: fuzz/run.sh SECONDS-EACH [READER]...
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
shift
[ $# -gt 0 ] || set -- dlv record dls map scen txt csv npy png template formula rule toml
export PATH=$PWD/target/tools/bin:$PATH
command -v cargo-fuzz >/dev/null || cargo install --locked --root target/tools cargo-fuzz
cargo fuzz build --sanitizer none --codegen-units 16 --target-dir target/fuzz

corpus=target/fuzz/corpus
mkdir -p $corpus/{dlv,record,dls,map,scen,txt,csv,npy,png,template,formula,rule,toml}
cp tests/fixtures/*.dlv $corpus/dlv
cp tests/fixtures/*.dls $corpus/dls
cp docs/images/{cave,maze,rooms}.png $corpus/png
cp presets/* $corpus/toml
tail -c +$((6 * 4096 + 25)) tests/fixtures/level.dlv >$corpus/record/seed
printf 'type octile\nheight 2\nwidth 3\nmap\n.@.\nT.G\n' >$corpus/map/seed
printf 'version 1\n0\ta.map\t80\t60\t1\t2\t3\t4\t2.8\n' >$corpus/scen/seed
printf '#.#\n...\n' >$corpus/txt/seed
printf '0.5 -1e3\n2 3\n' >$corpus/txt/heights
printf '1;0;"1"\r\n0;1,0;TRUE\r\n' >$corpus/csv/seed
printf '\x93NUMPY\x01\x00\x3b\x00%sabcdabcdabcd' "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }" >$corpus/npy/seed
printf '##+##\n#.C.#\n+.O.+\n#...#\n#####\n' >$corpus/template/seed
printf 'if(floor and x %% 7 < 3, -height^2, sin((x - y) / 5e1)) * min(gain, .5, pi)' >$corpus/formula/seed
printf 'B5678/S45678' >$corpus/rule/seed

program=(target/fuzz/*/release/readers)
for reader; do
  echo "fuzzing $reader"
  READER=$reader RAYON_NUM_THREADS=1 "${program[0]}" "$corpus/$reader" -artifact_prefix="target/fuzz/$reader-" \
    -max_total_time="$seconds" -timeout=10 -rss_limit_mb=1024 -verbosity=0 -print_funcs=0 -print_final_stats=1
done
