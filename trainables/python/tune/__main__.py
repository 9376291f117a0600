"""The `tune` command that pip installs, and `python -m tune`."""

import os
import signal
import sys

from tune._driver.installation import find_program


def main() -> None:
    """Becomes the engine. Python trainables then run under this interpreter by default."""
    os.environ.setdefault("TUNE_PYTHON", sys.executable)
    # Python ignores these two, which would outlast the exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = find_program()
    # The engine prints its own name in commands for the user to copy.
    name = program if __name__ == "__main__" else os.path.abspath(sys.argv[0])
    os.execv(program, [name, *sys.argv[1:]])


if __name__ == "__main__":
    main()
