"""What `import ray` finds in a process that a trial or a script spawns, such as a DataLoader's."""

import importlib
import sys

del sys.modules[__name__]
importlib.import_module("tune.ray")
sys.modules[__name__] = sys.modules["tune.ray"]
