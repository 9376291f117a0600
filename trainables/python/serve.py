"""The program that tune starts for a Python trainable. Usage: serve.py FILE:NAME"""

import sys

from tune._serve import serve

if __name__ == "__main__":
    sys.exit(serve(sys.argv[1]))
