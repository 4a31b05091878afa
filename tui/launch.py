"""The entry point. It defers imports until it can handle Ctrl+C, and reports an I/O error in one line."""

import io
import os
import sys


def main() -> None:
    """Run the command line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a non-UTF-8 terminal shows "?" for unencodable characters
    try:
        from tui.cli import main as commands

        commands(prog_name="graphlearn-tui")
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        failed_target = error.filename or "the output"
        print(f"Error: Cannot use {failed_target}: {error.strerror or error}.", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # otherwise Python retries the failed flush at exit
        sys.exit(1)
