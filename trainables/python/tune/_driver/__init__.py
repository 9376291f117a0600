"""`tune.run` and `tune.open`. They start the `tune` program, and decide nothing themselves."""
