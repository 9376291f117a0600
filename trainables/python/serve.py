"""The program that tune starts for a Python trainable.

Usage: serve.py FILE:NAME
       serve.py --pickled FOLDER
"""

import gc
import os
import sys

if __name__ == "__main__":
    # With -I or PYTHONSAFEPATH, Python does not look beside this file by itself.
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    # What these imports make is never garbage. Not looking at it starts and ends a worker sooner.
    gc.disable()
    from tune._worker.serve import serve

    gc.freeze()
    gc.enable()
    sys.exit(serve(sys.argv[1:]))
else:
    # multiprocessing has spawned a child of a worker, such as a data loader's process. It looks
    # here for what the driver's __main__ defined.
    from tune._worker.pickled import find_in_main as __getattr__  # noqa: F401
