"""Many trials as one model: `tune.Stacked`, and the worker that runs its lanes."""
