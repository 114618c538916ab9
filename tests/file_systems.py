"""Tests `delvegen` with unsupported system calls and I/O errors, which strace injects.

Usage: python tests/file_systems.py PATH/TO/delvegen
"""

import re
import subprocess
import sys
import tempfile
import unittest
from contextlib import chdir
from pathlib import Path

COMMAND = Path(sys.argv.pop(1)).resolve()
WORLD = "dungeon-world --size 1100x600 --seed 1"
COMMANDS_BY_OUTPUT = {
    "a.dlv": f"bake {WORLD}",
    "b.dlv": "merge 0.dlv 1.dlv",
    "a.npy": "batch cave --count 50 --seed 1",
    "a.txt": "generate cave --seed 1",
}


def run_traced(arguments, strace_options=""):
    """Runs `delvegen` with `arguments` under strace. Returns the completed process and the trace text."""
    with tempfile.NamedTemporaryFile("r") as trace:
        strace = ["strace", "-f", "-y", "-o", trace.name, *strace_options.split()]
        process = subprocess.run(
            [*strace, COMMAND, *arguments.split()], capture_output=True, text=True, check=False
        )
        return process, trace.read()


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


class FileSystemTests(unittest.TestCase):
    def setUp(self):
        self.enterContext(chdir(self.enterContext(tempfile.TemporaryDirectory())))
        for index in range(2):
            self.assert_succeeds(f"bake {WORLD} --shard {index}/2 -o {index}.dlv")

    def assert_succeeds(self, arguments, strace_options=""):
        process, trace = run_traced(arguments, strace_options)
        self.assertEqual(process.returncode, 0, f"{arguments}: {process.stderr}")
        return trace

    def test_unsupported_syscalls_do_not_change_output(self):
        for name, command in COMMANDS_BY_OUTPUT.items():
            self.assert_succeeds(f"{command} -o {name}")
        expected = read_directory()
        for syscall, error in [
            ("fallocate", "EOPNOTSUPP"),
            ("fallocate", "EINVAL"),
            ("flock", "ENOSYS"),
            ("flock", "ENOLCK"),
            ("fchmod", "EPERM"),
        ]:
            traces = [
                self.assert_succeeds(f"{command} -o {name}", f"-e inject={syscall}:error={error}")
                for name, command in COMMANDS_BY_OUTPUT.items()
            ]
            self.assertIn("(INJECTED)", traces[0])
            self.assertEqual(read_directory(), expected, f"{syscall}: {error}")

    def test_unallocated_space_is_never_mapped_writable(self):
        writable_mapping = re.compile(r"mmap\(.*PROT_WRITE, MAP_SHARED.*\.partial")
        for name in ["a.dlv", "a.npy"]:
            arguments = f"{COMMANDS_BY_OUTPUT[name]} -o {name}"
            self.assertRegex(self.assert_succeeds(arguments), writable_mapping)
            self.assertNotRegex(
                self.assert_succeeds(arguments, "-e inject=fallocate:error=EOPNOTSUPP"), writable_mapping
            )
            partial_path = Path(f"{name}.partial").absolute()
            full_disk = (
                f"-P {partial_path} -e inject=fallocate:error=EOPNOTSUPP -e inject=write:error=ENOSPC:when=2+"
            )
            process, _ = run_traced(f"{arguments} --threads 1", full_disk)
            self.assertEqual(process.returncode, 1)
            self.assertIn("No space left", process.stderr)

    def test_delayed_write_error_preserves_existing_files(self):
        self.assert_succeeds("batch maze --count 5 --seed 2 -o a.npy")
        expected = read_directory()
        for syscall in ["close", "fsync"]:
            for name, failing_name in [
                ("a.txt", "a.txt"),
                ("b.dlv", "b.dlv"),
                ("a.npy", "a.npy"),
                ("a.npy", "a.manifest.csv"),
                ("a.npy", "a.manifest.json"),
            ]:
                partial_path = Path(f"{failing_name}.partial").absolute()
                process, _ = run_traced(
                    f"{COMMANDS_BY_OUTPUT[name]} -o {name}",
                    f"-P {partial_path} -e inject={syscall}:error=EDQUOT",
                )
                self.assertEqual(process.returncode, 1, f"{syscall} of {failing_name}")
                self.assertIn("quota", process.stderr.lower())
                self.assertEqual(read_directory(), expected)

    def test_files_are_synced_before_a_rename_and_directories_after(self):
        trace_options = "-e trace=fsync,syncfs,rename,renameat,renameat2,unlink,unlinkat"
        directory = re.escape(str(Path.cwd()))
        for name, command in COMMANDS_BY_OUTPUT.items():
            trace = self.assert_succeeds(f"{command} -o {name}", trace_options)
            self.assertRegex(
                trace, rf"(?s)fsync[^\n]*/{name}.partial.*rename[^\n]*{name}.*fsync\(\d+<{directory}>"
            )
        trace = self.assert_succeeds("batch cave --count 3 --seed 1 -o maps", trace_options)
        self.assertRegex(trace, r"(?s)000002\.png.*syncfs.*unlink[^\n]*INCOMPLETE.*fsync")
        process, _ = run_traced("batch cave --count 3 --seed 1 -o failed", "-e inject=syncfs:error=EIO")
        self.assertEqual(process.returncode, 1)
        self.assertTrue(Path("failed/INCOMPLETE").exists())


if __name__ == "__main__":
    unittest.main()
