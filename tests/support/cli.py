"""The `routebus` command, as a process or (quicker) inside this one."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from routebus_services.cli.main import main
from tests.support import needs

COMMAND = [sys.executable, "-m", "routebus_services"]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def json(self):
        (only,) = self.lines
        return only


def routebus(*arguments):
    """Not from async tests: the command runs an event loop of its own."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["routebus", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
            code = 0
        except SystemExit as ended:
            code = ended.code or 0
    return Ran(code, out.getvalue(), err.getvalue())


@contextlib.contextmanager
def up(folder, *options, command=COMMAND, env=None):
    """`routebus up` as a ready process, with `url` and the lines `printed`; its errors go to `up.err`."""
    with (folder / "up.err").open("w") as errors:
        process = subprocess.Popen(
            [*command, "up", "--port", str(needs.free_port()), *map(str, options)],
            cwd=folder,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
    try:
        process.printed = []
        while not (line := process.stdout.readline()).startswith("ready "):
            assert line, (folder / "up.err").read_text()
            process.printed.append(line)
        process.url = line.split()[1]
        yield process
    finally:
        process.terminate()
        process.wait()
        process.stdout.close()
