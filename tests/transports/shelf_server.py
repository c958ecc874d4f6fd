"""An MCP server over stdio that offers what the JSON file in its argument holds, read anew for each request.

The file has the results of `tools/list` and the like by method, and those of calls and reads by name or URI.
Calling `restock` announces a change, and the tools in its arguments are then listed in this process alone.
"""

import json
import sys
from pathlib import Path

own_tools = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def result(method, params):
    offer = json.loads(Path(sys.argv[1]).read_text())
    if method == "initialize":
        has = {key.partition("/")[0]: {"listChanged": True} for key in offer if key.endswith("/list")}
        return {
            "protocolVersion": "2025-06-18",
            "capabilities": has,
            "serverInfo": {"name": "s", "version": "1"},
        }
    if params.get("name") == "restock":
        own_tools.extend(params["arguments"].get("tools", ()))
        send(method="notifications/tools/list_changed")
        return {"content": []}
    if method == "tools/list" and own_tools:
        return {"tools": offer[method]["tools"] + own_tools}
    return offer.get(params.get("name") or params.get("uri") or method)


if __name__ == "__main__":
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            found = result(request["method"], request.get("params", {}))
            missing = {"error": {"code": -32601, "message": "not on the shelf"}}
            send(id=request["id"], **(missing if found is None else {"result": found}))
