"""A real pseudo-terminal, seen through a terminal emulator."""

import fcntl
import os
import select
import struct
import termios

import pyte
from harness import wait_for


class Terminal:
    def __init__(self, lab, *command, columns=80, rows=24, **environment):
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.bytes = b""
        self.ours, self.theirs = os.openpty()
        self.resize(columns, rows)
        self.modes = termios.tcgetattr(self.theirs)
        lab.environment |= {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": None, **environment}
        # A session's leader takes the first terminal that it opens for its own.
        redirected = f'exec "$@" <>{os.ttyname(self.theirs)} >&0 2>&0'
        self.process = lab.spawn("bash", "-c", redirected, "-", *command)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def text(self):
        while select.select([self.ours], [], [], 0.01)[0]:
            piece = os.read(self.ours, 1 << 16)
            self.bytes += piece
            self.stream.feed(piece)
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def await_text(self, *words):
        return wait_for(lambda: all(word in (text := self.text()) for word in words) and text)

    def await_exit(self):
        wait_for(lambda: self.text() is not None and self.process.poll() is not None)
        self.process.communicate()
        self.text()
        return self.process.returncode

    def expect_sound(self):
        self.text()
        assert termios.tcgetattr(self.theirs) == self.modes
        assert self.screen.mode == pyte.Screen(1, 1).mode
        cursor = self.screen.cursor
        assert (cursor.x, cursor.hidden, cursor.attrs) == (0, False, self.screen.default_char)
