"""A real Alertmanager, seeded. Labels are free maps, ids are made up, and no receiver sends anything."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import Request

from judge import ALLOW_WRITES, DIRECT, Api, free_port, serving

PROGRAM = Path(__file__).parents[2] / ".tools" / "alertmanager" / "usr" / "bin" / "prometheus-alertmanager"
SETTINGS = """
route:
  receiver: default
  group_by: [alertname]
  routes:
    - {receiver: pager, matchers: [severity="critical"]}
    - {receiver: dba, matchers: [team="db"]}
receivers: [{name: default}, {name: pager}, {name: dba}]
inhibit_rules:
  - {source_matchers: [alertname="NodeDown"], target_matchers: [severity="warning"], equal: [instance]}
"""
ALERTS = [  # oldest first
    ("CertExpiring", "lb-1", "warning", "web", "The certificate expires in 9 days"),
    ("DiskFull", "db-1", "critical", "db", "The data volume is 97% full"),
    ("DiskFull", "db-2", "warning", "db", "The data volume is 85% full"),
    ("ReplicationLag", "db-2", "warning", "db", "The replica is 40 s behind"),
    ("BackupFailed", "db-3", "critical", "db", "Last night's dump failed"),
    ("NodeDown", "web-3", "critical", "web", "The node does not answer"),
    ("HighLatency", "web-3", "warning", "web", "p99 is over 2 s"),
    ("HighLatency", "web-1", "warning", "web", "p99 is over 2 s"),
    ("Watchdog", "monitor", "info", "ops", "Always firing"),
    ("QueueBacklog", "mq-1", "warning", "ops", "12000 messages wait"),
]
SILENCES = [  # label, value, author, comment, hours until it starts, hours that it lasts
    ("alertname", "Watchdog", "alice", "always firing", 0, 720),
    ("instance", "db-3", "bob", "disk replacement", 0, 4),
    ("alertname", "CertExpiring", "carol", "renewal ordered", 0, 48),
    ("instance", "web-7", "bob", "kernel upgrade", 24, 2),
    ("instance", "cache-1", "dave", "load test", 0, 3),
    ("instance", "cache-2", "alice", "rack move", 0, 6),
    ("instance", "ci-1", "alice", "flaky runner", 0, 12),
    ("instance", "ci-2", "erin", "image rebuild", 0, 12),
    ("instance", "vpn-1", "erin", "firmware update", 0, 5),
    ("instance", "dns-1", "frank", "zone transfer", 0, 8),
    ("instance", "dns-2", "frank", "resolver swap", 0, 8),
    ("instance", "old-1", "carol", "decommissioned", 0, 1),
]


def document():
    """The server does not serve its API document, but the program holds it as text."""
    program = PROGRAM.read_bytes()
    title = program.index(b'"title": "Alertmanager API"')
    text = program[program.rindex(b'{\n  "consumes"', 0, title) : title + 100_000].decode(errors="replace")
    return json.JSONDecoder().raw_decode(text)[0]


def seed(api):
    def at(hours):
        return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()

    alerts = [
        {
            "labels": {"alertname": name, "instance": instance, "severity": severity, "team": team},
            "annotations": {"summary": summary},
            "startsAt": at(n - len(ALERTS)),
            "endsAt": at(24),
        }
        for n, (name, instance, severity, team, summary) in enumerate(ALERTS)
    ]
    post_list(f"{api.url}/alerts", alerts)
    for label, value, author, comment, wait, hours in SILENCES:
        matchers = [{"name": label, "value": value, "isRegex": False}]
        times = {"startsAt": at(wait), "endsAt": at(wait + hours)}
        made = api("POST", "/silences", matchers=matchers, createdBy=author, comment=comment, **times)
    api("DELETE", f"/silence/{made['silenceID']}")


def post_list(url, body):
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    DIRECT.open(request).close()


def read_facts(api):
    """A silence goes by its matchers. One that has expired is gone."""
    found = {}
    for silence in api("GET", "/silences"):
        if silence["status"]["state"] == "expired":
            continue
        name = ",".join(
            sorted(
                f"{m['name']}{'=' if m.get('isEqual', True) else '!='}{'~' * m['isRegex']}{m['value']}"
                for m in silence["matchers"]
            )
        )
        lasts = datetime.fromisoformat(silence["endsAt"]) - datetime.fromisoformat(silence["startsAt"])
        fact = f"{silence['createdBy']}, {round(lasts / timedelta(hours=1))} h: {silence['comment']}"
        found.setdefault(f"silence {name}", []).append(fact)
    for alert in api("GET", "/alerts"):
        name = ",".join(f"{label}={value}" for label, value in sorted(alert["labels"].items()))
        found[f"alert {name}"] = [alert["annotations"].get("summary", "firing")]
    return {name: facts[0] if len(facts) == 1 else sorted(facts) for name, facts in found.items()}


@contextmanager
def start(folder):
    port = free_port()
    (folder / "alertmanager.yml").write_text(SETTINGS)
    (folder / "alertmanager.json").write_text(json.dumps(document()))
    files = ["--config.file=alertmanager.yml", "--storage.path=data"]
    addresses = [f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="]
    api = Api(f"http://127.0.0.1:{port}/api/v2")
    with serving([PROGRAM, *files, *addresses], folder, f"{api.url}/status", {}):
        seed(api)
        config = f"""[tools.alertmanager]
openapi = "alertmanager.json"
base_url = "{api.url}"
{ALLOW_WRITES}"""
        yield config, lambda: read_facts(api)
