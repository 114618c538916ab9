#!/usr/bin/env bash
# Prints the assembly of the hottest function in the last profile, with each instruction's percentage of the
# samples. An optional argument N selects the Nth hottest function instead.
set -euo pipefail
profile_path=$(dirname "$0")/../target/perf.data
[ -f "$profile_path" ] || { echo "$profile_path does not exist: run profiling/profile.sh first" >&2; exit 2; }
perf annotate --input "$profile_path" --stdio --no-source --disassembler-style intel 2>/dev/null |
  awk -v rank="${1:-1}" '/^ *Percent.*Source code/ { function_index++ } function_index == rank'
