"""Models, optimizers and generators, in and out of checkpoints."""
