"""Ray's exceptions, and the refusal of what would change results."""

from __future__ import annotations

import builtins
import sys
from typing import Any, NoReturn


class TuneError(Exception):
    """The run could not begin, or has failed."""


class TrainingFailedError(RuntimeError):
    """The training function of a TorchTrainer has failed."""


class RayTaskError(Exception):
    """A trial's error. The exception itself stayed in its worker, so this has its text."""


def task_error(text: str) -> RayTaskError:
    """For a built-in exception such as ValueError, it is an instance of that too."""
    name = text.partition(":")[0]
    kind = getattr(builtins, name, None)
    if not (isinstance(kind, type) and issubclass(kind, Exception)) or kind is Exception:
        return RayTaskError(text)
    members = {
        "__init__": Exception.__init__,
        "__str__": Exception.__str__,
        "__new__": lambda cls, _: kind.__new__(cls),
    }
    try:
        error: RayTaskError = type(f"RayTaskError({name})", (RayTaskError, kind), members)(text)
    except TypeError:  # it needs arguments of its own, as an ExceptionGroup does
        return RayTaskError(text)
    return error


def refuse(what: str, advice: str) -> NoReturn:
    raise TuneError(f"tune.ray does not support {what}. {advice}")


def refuse_given(owner: str, advice: str = "Leave it out.", /, **arguments: Any) -> None:
    """Refuses the first that is not None."""
    for name, value in arguments.items():
        if value is not None:
            refuse(f"{owner}({name}=...), which would change the results", advice)


def notify(text: str) -> None:
    print(f"tune: {text}", file=sys.stderr)
