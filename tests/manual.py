"""Runs the commands and code examples in the README and the manual.

Usage: manual.py BUILD_DIRECTORY, which contains the delvegen executable and the libraries.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIRECTORY = Path(sys.argv[1]).resolve()
ENVIRONMENT = os.environ | {
    "PATH": f"{BUILD_DIRECTORY}:{os.environ['PATH']}",
    "LD_LIBRARY_PATH": str(BUILD_DIRECTORY),
    "LUA_PATH": f"{ROOT}/bindings/lua/?.lua",
}
# Other test scripts cover the build commands and the interactive commands.
SKIPPED_COMMANDS = re.compile(r"(cargo|rustup|cp|cc|LD_LIBRARY_PATH=\S+|delvegen view) ")


def run_command(directory, *command):
    subprocess.run(command, cwd=directory, env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)


def run_code_block(directory, language, text):
    script = directory / f"snippet.{language}"
    script.write_text(text)
    if language == "sh":
        lines = text.replace("cargo run --release -- ", "delvegen ").splitlines()
        run_command(
            directory, "bash", "-ec", "\n".join(line for line in lines if not SKIPPED_COMMANDS.match(line))
        )
    elif language == "python":
        run_command(directory, sys.executable, script)
    elif language == "lua":
        run_command(directory, "luajit", script)
    elif language == "csharp":
        program = f"class Program {{ static void Main() {{ {text} }} }}"
        script.write_text(
            text + (ROOT / "tests/FakeUnity.cs").read_text() if "UnityEngine" in text else program
        )
        run_command(directory, "mcs", "-out:snippet.exe", script, ROOT / "bindings/csharp/Delvegen.cs")
        run_command(directory, "mono", "snippet.exe")


with tempfile.TemporaryDirectory() as temporary_directory:
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    assert len(pages) > 10
    # python.md is skipped, because bindings/python/tests/test_maps.py runs it as a single program.
    for page in (page for page in pages if page.name != "python.md"):
        blocks = re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)
        recipes = [text for language, text in blocks if language == "toml"]
        Path(temporary_directory, "level.toml").write_text("".join(recipes[:1]))
        for language, text in blocks:
            run_code_block(Path(temporary_directory), language, text)
        for command in re.findall(r"^    (delvegen .*)", page.read_text(), re.MULTILINE):
            run_code_block(Path(temporary_directory), "sh", command)
