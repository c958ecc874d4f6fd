"""A real Prefect server on SQLite, seeded, with none of its background services."""

from contextlib import contextmanager
from pathlib import Path

from judge import ALLOW_WRITES, Api, free_port, read_facts, serving

PROGRAM = Path(__file__).parents[2] / ".tools" / "prefect" / "bin" / "prefect"
SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_API_DEFAULT_LIMIT": "30",
}

# The server makes up a name for a run that is given none, so such a run goes by "new".
RUNS = """WITH r AS (SELECT *, 'run ' || iif(name GLOB '*[0-9]', name, 'new') AS fact
          FROM flow_run) """
FACTS = [
    "SELECT 'flow ' || name, 1 AS 'exists', tags, labels FROM flow",
    """SELECT 'deployment ' || name, iif(paused, 'paused', 'active') AS state, description, tags, version,
       parameters, entrypoint, (SELECT name FROM work_queue WHERE id = work_queue_id) AS queue,
       (SELECT "limit" FROM concurrency_limit_v2 WHERE id = concurrency_limit_id) AS concurrency,
       (SELECT count(*) FROM deployment_schedule WHERE deployment_id = deployment.id) AS schedules
       FROM deployment""",
    RUNS
    + """SELECT fact, replace(state_type, 'CANCELLING', 'CANCELLED') AS state, parameters,
         iif(fact = 'run new', '', tags) AS tags, (SELECT name FROM flow WHERE id = flow_id) AS flow,
         (SELECT name FROM deployment WHERE id = deployment_id) AS deployment FROM r""",
    """SELECT 'pool ' || name, type, description, is_paused AS paused, concurrency_limit AS concurrency
       FROM work_pool""",
    """SELECT 'queue ' || p.name || '/' || q.name, 1 AS 'exists', q.description, q.is_paused AS paused,
       q.concurrency_limit AS concurrency FROM work_queue q JOIN work_pool p ON p.id = work_pool_id""",
    "SELECT 'variable ' || name, trim(value, '\"') AS value, tags FROM variable",
    """SELECT 'limit ' || name, "limit", iif(active, 'active', 'inactive') AS state, active_slots,
       slot_decay_per_second AS decay FROM concurrency_limit_v2""",
]
COUNTED = "artifact automation block_document concurrency_limit log saved_search task_run worker"
FACTS += [f"SELECT '{table}', count(*) AS 'rows' FROM {table}" for table in COUNTED.split()]


def seed(api):
    for name, kind, limit, paused in [
        ("k8s-prod", "kubernetes", 20, False),
        ("k8s-staging", "kubernetes", 5, False),
        ("docker-ci", "docker", None, False),
        ("gpu", "process", 2, True),
        ("legacy", "process", None, True),
        ("sandbox", "process", None, False),
    ]:
        api("POST", "/work_pools/", name=name, type=kind, concurrency_limit=limit, is_paused=paused)
    for pool, queue in [("k8s-prod", "urgent"), ("k8s-prod", "bulk"), ("k8s-staging", "bulk")]:
        api("POST", f"/work_pools/{pool}/queues", name=queue)
    flows = {}
    for name, tags in [
        ("ingest", ["data"]),
        ("reporting", ["data", "finance"]),
        ("cleanup", ["ops"]),
        ("forecast", ["finance"]),
        ("prototype", []),
    ]:
        flows[name] = api("POST", "/flows/", name=name, tags=tags)["id"]
    for flow, name, tags, paused in [
        ("ingest", "ingest-hourly", ["prod"], False),
        ("ingest", "ingest-backfill", [], True),
        ("reporting", "daily-report", ["prod"], False),
        ("reporting", "weekly-report", ["prod"], False),
        ("cleanup", "purge-logs", [], False),
        ("cleanup", "purge-temp", [], False),
        ("forecast", "forecast-trial", [], True),
    ]:
        fields = {"flow_id": flows[flow], "tags": tags, "paused": paused, "work_pool_name": "k8s-prod"}
        api("POST", "/deployments/", name=name, **fields)
    runs = [("ingest", "FAILED" if n % 9 == 0 else "COMPLETED") for n in range(1, 41)]
    runs += [("reporting", "COMPLETED"), ("reporting", "CRASHED"), ("forecast", "RUNNING")]
    runs += [("cleanup", "RUNNING"), ("cleanup", "COMPLETED")]
    for n, (flow, state) in enumerate(runs, 1):
        api("POST", "/flow_runs/", flow_id=flows[flow], name=f"{flow}-{n:02}", state={"type": state})
    variables = {
        "environment": "staging",
        "s3_bucket": "acme-raw",
        "log_level": "info",
        "old_token_url": "none",
    }
    variables |= {"dry_run": "yes", "owner_team": "platform", "tmp_a": "x", "tmp_b": "y"}
    for name, value in (variables | {f"shard_{n:02}": "ready" for n in range(1, 31)}).items():
        api("POST", "/variables/", name=name, value=value, tags=["aws"] * (name == "s3_bucket"))
    for name, limit, active in [("database", 10, True), ("crm-api", 3, True), ("ftp", 1, False)]:
        api("POST", "/v2/concurrency_limits/", name=name, limit=limit, active=active)


@contextmanager
def start(folder):
    home, port = folder / "prefect", free_port()
    home.mkdir()
    url = f"http://127.0.0.1:{port}/api"
    server = [PROGRAM, "server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-services"]
    with serving(server, home, f"{url}/health", {**SETTINGS, "PREFECT_HOME": str(home)}):
        seed(Api(url))
        config = f"""[tools.prefect]
openapi = "{url}/openapi.json"
base_url = "{url}"
{ALLOW_WRITES}"""
        yield config, lambda: read_facts(home / "prefect.db", FACTS)
