"""Ray Tune's API on tune's engine. docs/leaving-ray.md lists what differs.

Run a script with `python -m tune.ray script.py`, or begin it with `from tune.ray import tune`.
From then on `import ray` gives this package, unless Ray itself was imported before.
"""

from tune.ray._modules import attribute_getter, install

__getattr__ = attribute_getter(__name__)
install()
