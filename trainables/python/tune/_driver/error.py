"""The one exception that `tune.run` and `tune.open` raise."""


class Error(Exception):
    """A bad config, a directory that cannot be used, or a run that failed."""

    __module__ = "tune"
