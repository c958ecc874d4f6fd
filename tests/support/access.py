"""A server on the generated configuration, and settings that make every service take part."""

import subprocess

from tests.support import needs
from tests.support.nats import binary

USERS = {"alice": "client", "eve@example": "client", "bob": "approver", "ada": "admin"}
QUERY = "list the bikes in stock"

SHOP = """
[tools.shop]
openapi = "shop.json"

[[policy.rules]]
effect = "require_approval"
operation = "shop.createOrder"

[[policy.limits]]
per = "tool"
concurrency = 8
"""

FIRST_OPTION = 'kind = "callable"\nfunction = "tests.models.models:first"'
DECISIONS = f"""
[decision]
enabled = true
endpoint_selection = true
fallback = "error"
timeout = 60
backend = "first"

[decision.backends.first]
{FIRST_OPTION}
"""


class SecuredServer:
    """Started as docs/how-to/secure.md says, on the first address of its folder."""

    def __init__(self, access, store):
        self.access, self.store = access, store
        self.port = int(access.read().addresses[0].rpartition(":")[2])

    def __enter__(self):
        command = [binary() or needs.program("nats-server"), "-c", "nats.conf", "-p", str(self.port), "-js"]
        self.log = self.store.with_suffix(".log")
        self.process = subprocess.Popen([*command, "-sd", self.store, "-l", self.log], cwd=self.access.server)
        needs.wait_for_port(self.port, self.process)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
