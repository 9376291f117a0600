"""Shows what the engine prints: in a notebook, or wherever `sys.stderr` leads."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

_FRAME = "\x1e"


def _is_in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return getattr(shell, "kernel", None) is not None


def _is_terminal() -> bool:
    try:
        return os.isatty(sys.stderr.fileno())
    except (AttributeError, OSError, ValueError):  # something has replaced it
        return False


class Progress:
    def __init__(self) -> None:
        self.is_notebook = _is_in_notebook()
        #: If so, the engine draws there itself.
        self.is_terminal = not self.is_notebook and _is_terminal()
        self._display: Any = None

    def show(self, line: str) -> None:
        if line.startswith(_FRAME):
            self._draw(json.loads(line[1:]))
            return
        # A notebook paints standard error red, which suits only warnings.
        is_plain = self.is_notebook and not line.startswith("tune: ")
        print(line, end="", file=sys.stdout if is_plain else sys.stderr, flush=True)

    def _draw(self, frame: list[list[list[str]]]) -> None:
        from IPython.display import DisplayHandle

        from tune._driver.markup import frame_html

        text = "\n".join("".join(text for text, _ in line) for line in frame)
        forms = {"text/html": frame_html(frame), "text/plain": text}
        if self._display is None:
            # Kept first, or an interrupt while it draws would lead to a second display.
            self._display = DisplayHandle()
            self._display.display(forms, raw=True)
        else:
            self._display.update(forms, raw=True)
