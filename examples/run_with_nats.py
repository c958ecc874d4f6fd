"""Plan a request and run it with nats-py alone, as the agent of the `routebus up` in this folder.

python examples/run_with_nats.py "list the bikes in stock"
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

import nats

server = os.environ.get("ROUTEBUS_SERVER", "file:.routebus/access/users/agent.url")
url = Path(server[5:]).read_text().split()[0] if server.startswith("file:") else server
caller = urlsplit(url).username or "anonymous"


async def main(query):
    async with await nats.connect(url) as nc:

        async def ask(operation, message):
            reply = await nc.request(f"routebus.{operation}.{caller}", json.dumps(message).encode(), 65)
            return json.loads(reply.data)

        plan = await ask("plan", {"query": query, "runnable": True})
        if "error" in plan:
            return plan["error"]["message"]
        if plan["no_route"]:
            return f"no route: {plan['no_route']}"
        if missing := [name for call in plan["calls"] for name in call["missing_required_arguments"]]:
            return f"missing: {', '.join(missing)}"

        execution = await ask("exec", plan)  # a plan is a valid request, and sending it twice is safe
        if "error" in execution:
            return execution["error"]["message"]
        for result in execution["results"]:
            print(result["route"], result["status"], json.dumps(result["error"] or result["data"]))
        return 0 if all(result["status"] == "ok" for result in execution["results"]) else 1


sys.exit(asyncio.run(main(" ".join(sys.argv[1:]))))
