"""The program that `tune best --save` starts for the files that torch.save wrote.

Usage: convert.py FOLDER FILE...
"""

import os
import sys

if __name__ == "__main__":
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    from tune._state.torch_files import convert

    convert(sys.argv[1], sys.argv[2:])
