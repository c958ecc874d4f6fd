"""A declared MCP server whose offer a test writes."""

import json
import sys

from tests.transports import shelf_server

READ = {"readOnlyHint": True}


def listed(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": READ} | more


def text(value):
    return {"type": "text", "text": value}


class Shelf:
    """`config` declares it as the tool `shelf`, and ends with `settings`."""

    def __init__(self, folder, settings=""):
        self._file, self.config = folder / "shelf.json", folder / "routebus.toml"
        command = [sys.executable, "-I", "-S", shelf_server.__file__, str(self._file)]
        self.config.write_text(f"[tools.shelf]\nmcp = {json.dumps(command)}\ntrust_hints = true\n{settings}")

    def offer(self, *tools, **answers):
        self._file.with_suffix(".new").write_text(json.dumps({"tools/list": {"tools": tools}} | answers))
        self._file.with_suffix(".new").replace(self._file)
        return self
