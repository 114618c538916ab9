"""Benchmarks three jobs through each language binding on one thread, and prints a Markdown table.

It requires NumPy and the runtimes that `.ci/run` installs. JavaScript is included if `delvegen.wasm` exists.
"""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HOSTS_DIRECTORY = ROOT / "benches/hosts"
BUILD_DIRECTORY = ROOT / "target/release"
ENVIRONMENT = os.environ | {
    "LD_LIBRARY_PATH": str(BUILD_DIRECTORY),
    "LUA_PATH": f"{ROOT}/bindings/lua/?.lua",
    "PYO3_BUILD_EXTENSION_MODULE": "1",
    "PYTHONPATH": str(BUILD_DIRECTORY / "python"),
    "RAYON_NUM_THREADS": "1",
}


def run_command(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, env=ENVIRONMENT, text=True)


run_command("cargo", "build", "--release", "--workspace", "--lib", "--example", "hosts")
run_command(
    "cc",
    "-O2",
    "-Ibindings/c/include",
    HOSTS_DIRECTORY / "c.c",
    "-L",
    BUILD_DIRECTORY,
    "-ldelvegen",
    "-o",
    BUILD_DIRECTORY / "hosts-c",
)
run_command(
    "mcs",
    "-optimize",
    f"-out:{BUILD_DIRECTORY}/hosts.exe",
    HOSTS_DIRECTORY / "Sharp.cs",
    "bindings/csharp/Delvegen.cs",
)
shutil.copytree(ROOT / "bindings/python/delvegen", BUILD_DIRECTORY / "python/delvegen", dirs_exist_ok=True)
shutil.copy(BUILD_DIRECTORY / "lib_native.so", BUILD_DIRECTORY / "python/delvegen/_native.abi3.so")
hosts: dict[str, list[str | Path]] = {
    "Rust": [BUILD_DIRECTORY / "examples/hosts"],
    "C": [BUILD_DIRECTORY / "hosts-c"],
    "C# on Mono": ["mono", BUILD_DIRECTORY / "hosts.exe"],
    "LuaJIT": ["luajit", HOSTS_DIRECTORY / "lua.lua"],
    "Python": [sys.executable, HOSTS_DIRECTORY / "python.py"],
}
if (ROOT / "bindings/js/delvegen.wasm").exists():
    hosts["WebAssembly on Node"] = ["node", HOSTS_DIRECTORY / "node.mjs"]

min_seconds: dict[tuple[str, str], float] = defaultdict(lambda: float("inf"))
for host in [*hosts] * 3:
    for job, seconds in map(str.split, run_command(*hosts[host]).splitlines()):
        min_seconds[host, job] = min(min_seconds[host, job], float(seconds))

print("| host | one map, us | extra | batch, maps/s | of Rust | window, M cells/s | of Rust |")
print("| --- | --: | --: | --: | --: | --: | --: |")
for host in hosts:
    row = [
        host,
        f"{min_seconds[host, 'map'] * 1e6:.1f}",
        f"{(min_seconds[host, 'map'] - min_seconds['Rust', 'map']) * 1e6:.1f}",
    ]
    for job, work_units in ("batch", 2000), ("window", 4096**2 / 1e6):
        rate, ratio = work_units / min_seconds[host, job], min_seconds["Rust", job] / min_seconds[host, job]
        row += [f"{rate:,.0f}", f"{ratio:.0%}"] if rate else ["", ""]
    print("|", " | ".join(row), "|")
