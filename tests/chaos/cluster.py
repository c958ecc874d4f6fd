"""Three NATS servers whose first can be cut off from the others, and whose store can be made full."""

import signal
import socket

from tests.chaos.relay import Relay
from tests.support import needs
from tests.support.cluster import Cluster

CONFIG = """
server_name: node{number}
jetstream {{ sync_interval: always }}
cluster {{
  name: test, listen: "127.0.0.1:{port}", routes: [{routes}], pool_size: -1
  advertise: "127.0.0.1:{closed}", no_advertise: true
}}
accounts {{
  CORE {{ users: [{{ user: anyone }}], jetstream {{ max_mem: -1, max_file: ROOM }} }}
}}
no_auth_user: anyone
"""


class FrailCluster(Cluster):
    def __init__(self, folder):
        super().__init__(folder)
        # Nodes tell each other where to dial. That must lead nowhere, or they would go around the relay.
        self.relay, self._closed = Relay(), socket.socket()
        self._closed.bind(("127.0.0.1", 0))
        ports, self._configs = [needs.free_port() for _ in self.servers], {}
        for number, server in enumerate(self.servers.values()):
            peers = [
                self.relay.to(port) if 0 in (number, n) else port
                for n, port in enumerate(ports)
                if n != number
            ]
            routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in peers)
            closed = self._closed.getsockname()[1]
            self._configs[server] = CONFIG.format(
                number=number, port=ports[number], routes=routes, closed=closed
            )
        self.set_room(-1)

    def set_room(self, size):
        """Below what the streams hold, NATS refuses every write."""
        for server, text in self._configs.items():
            server.config.write_text(text.replace("ROOM", str(size)))
            if server.process:
                server.process.send_signal(signal.SIGHUP)

    def __enter__(self):
        self.relay.start()
        return super().__enter__()

    def __exit__(self, *_):
        super().__exit__()
        self.relay.close()
        self._closed.close()
