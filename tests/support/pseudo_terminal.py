"""Runs the real program on a pseudo-terminal."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios
import time

import pyte

TIMEOUT_SECONDS = 90


class Terminal:
    def __init__(self, working_directory, *arguments, typed=b"", size=(80, 24)):
        """Start the app. The pty is not its controlling terminal, so closing it sends no SIGHUP: the harder case."""
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", *size[::-1], 0, 0))
        self.initial_attributes = termios.tcgetattr(self.slave)
        self.output = bytearray()
        self.screen = pyte.Screen(*size)
        self._stream, self._fed_byte_count = pyte.ByteStream(self.screen), 0
        self.send_keys(typed)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tui", *arguments],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
            cwd=working_directory,
            env={name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")},
            start_new_session=True,
        )

    def send_keys(self, keys):
        os.write(self.master, keys)

    @property
    def text(self):
        self._stream.feed(bytes(self.output[self._fed_byte_count :]))
        self._fed_byte_count = len(self.output)
        return "\n".join(self.screen.display)

    def wait_until(self, condition):
        """Read output until the screen contains the string `condition`, or until `condition()` is true."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (condition() if callable(condition) else condition in self.text):
            assert time.monotonic() < deadline, f"timed out waiting for {condition}\n{self.text}"
            if select.select([self.master], [], [], 0.02)[0]:
                self.output += os.read(self.master, 2**16)

    def close(self):
        self.process.kill()
        self.process.wait()
        for descriptor in {self.master, self.slave} - {None}:
            os.close(descriptor)
