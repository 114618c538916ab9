"""Entry point of the `delvegen` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Restore the default SIGINT action, because Python's handler would not run until the command returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["delvegen", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
