"""Three NATS servers on loopback, as one JetStream cluster."""

from tests.support import needs
from tests.support.nats import NatsServer, binary


class Cluster:
    def __init__(self, folder):
        if not binary():
            needs.missing("a cluster needs a local nats-server")
        ports = [needs.free_port() for _ in range(3)]
        routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports)
        self.servers = {
            f"node{number}": NatsServer(
                folder / f"node{number}",
                f"server_name: node{number}\njetstream {{}}\n"
                f'cluster {{ name: test, listen: "127.0.0.1:{port}", routes: [{routes}] }}\n',
            )
            for number, port in enumerate(ports)
        }
        self.url = ",".join(server.url for server in self.servers.values())

    def __enter__(self):
        for server in self.servers.values():
            server.start()
        return self

    def __exit__(self, *_):
        for server in self.servers.values():
            server.close()
