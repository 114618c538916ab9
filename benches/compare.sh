#!/usr/bin/env bash
# Installs the peer libraries and benchmarks delvegen against them. Usage: benches/compare.sh [JOB-REGEX]
set -euo pipefail
cd "$(dirname "$0")/.."
[ -d target/venv ] || python3 -m venv target/venv
target/venv/bin/pip install --quiet --disable-pip-version-check -r benches/requirements.txt
# If delvegen is limited to AVX2, so is OpenCV.
if [ "${DELVEGEN_SIMD:-}" = avx2 ]; then export OPENCV_CPU_DISABLE=AVX512-SKX,AVX512-ICL; fi
exec target/venv/bin/python benches/compare.py "$@"
