"""The live channel to the engine: two pipes of JSON lines. piped_link.cpp is the other side."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import threading
from collections.abc import Callable, Iterable

from tune._driver.dispatcher import Dispatcher
from tune._driver.user_functions import Hooks, Message


class Link:
    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks
        ours_to_read, theirs_to_write = os.pipe()
        theirs_to_read, ours_to_write = os.pipe()
        #: For the engine to inherit.
        self.pipes = [theirs_to_write, theirs_to_read]
        self._reader, self._writer = open(ours_to_read, "rb"), open(ours_to_write, "wb")  # noqa: SIM115
        self._writing = threading.Lock()
        self._dispatcher = Dispatcher(tick=functools.partial(self._answer, hooks.poll, {}))

    @property
    def error(self) -> BaseException | None:
        return self._hooks.error

    def begin(self, progress: Iterable[bytes], show: Callable[[bytes], None]) -> None:
        """Once the engine has started. `show` gets each line of `progress`, between other calls."""
        self._close_theirs()

        def read_progress() -> None:
            for line in progress:
                self._dispatcher.post("progress", functools.partial(show, line))

        self._dispatcher.feed_from(read_progress)
        self._dispatcher.feed_from(self._read_messages)

    def serve(self) -> None:
        """Returns once the engine has ended. After an interrupt, call it again."""
        self._dispatcher.run()

    def abandon(self) -> None:
        """Calls no more of the user's code, and does not wait for calls that hang."""
        self._hooks.error = self._hooks.error or KeyboardInterrupt()
        self._dispatcher.forget_running()

    def close(self) -> None:
        """The engine takes that for the driver's end."""
        self._close_theirs()
        with self._writing, contextlib.suppress(BrokenPipeError):
            self._writer.close()

    def _close_theirs(self) -> None:
        while self.pipes:
            os.close(self.pipes.pop())

    def _read_messages(self) -> None:
        with self._reader:
            for line in self._reader:
                if not line.endswith(b"\n"):
                    return  # the engine was killed as it wrote
                message = json.loads(line)
                take = functools.partial(self._hooks.take, message)
                self._dispatcher.post(
                    message["trial"], functools.partial(self._answer, take, message)
                )

    def _answer(self, decide: Callable[[], Message], question: Message) -> None:
        answer: Message = {"abort": True}
        try:
            if self._hooks.error is None:
                answer = decide()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self._hooks.error = self._hooks.error or error
        finally:
            if "id" in question:
                answer["id"] = question["id"]
            if answer:
                self._send(answer)

    def _send(self, message: Message) -> None:
        with self._writing, contextlib.suppress(BrokenPipeError):
            if not self._writer.closed:
                self._writer.write(json.dumps(message).encode() + b"\n")
                self._writer.flush()
