"""Runs a script that was written for Ray Tune. Usage: python -m tune.ray SCRIPT [ARG...]"""

import os
import runpy
import sys


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        print(__doc__, file=sys.stdout if sys.argv[1:] else sys.stderr)
        sys.exit(0 if sys.argv[1:] else 2)
    del sys.argv[0]
    script = os.path.abspath(sys.argv[0])
    if not os.path.isfile(script):
        print(f"tune.ray: there is no file {sys.argv[0]}.", file=sys.stderr)
        sys.exit(2)
    # As under `python SCRIPT`, its folder takes the place of the current one.
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
