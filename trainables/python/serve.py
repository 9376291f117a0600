"""The program that tune starts for a Python trainable. Usage: serve.py FILE:NAME"""

import os
import sys

if __name__ == "__main__":
    # With -I or PYTHONSAFEPATH, Python does not look beside this file by itself.
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    from tune._serve import serve

    sys.exit(serve(sys.argv[1]))
