"""A real Airflow API server on SQLite, seeded. With no scheduler, a run stays in the state it is given."""

import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

from judge import ALLOW_WRITES, Api, free_port, read_facts, serving

PROGRAM = Path(__file__).parents[2] / ".tools" / "airflow" / "bin" / "airflow"
SETTINGS = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    "AIRFLOW__CORE__FERNET_KEY": "",  # so that facts can read the stored values
    "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
    "AIRFLOW__CORE__TEST_CONNECTION": "Disabled",  # the only route that would reach another host
    "AIRFLOW__LOGGING__LOGGING_LEVEL": "WARNING",
}
DAGS = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, chain

named = [
    ("billing_export", "dana", ["finance", "nightly"], False),
    ("invoice_sync", "dana", ["finance"], False),
    ("payroll", "dana", ["finance"], True),
    ("orders_etl", "omar", ["etl", "nightly"], False),
    ("customers_etl", "omar", ["etl"], False),
    ("legacy_import", "omar", ["etl"], True),
    ("train_model", "priya", ["ml"], False),
    ("score_leads", "priya", ["ml"], True),
    ("db_backup", "ops", ["nightly"], False),
    ("log_cleanup", "ops", [], False),
    ("cache_warmup", "ops", [], False),
]
tenants = [(f"tenant_{n:03}", "platform", ["tenant"], n % 25 == 0) for n in range(1, 106)]
for name, owner, tags, paused in named + tenants:
    with DAG(name, tags=tags, default_args={"owner": owner}, is_paused_upon_creation=paused):
        chain(*(EmptyOperator(task_id=step) for step in ["extract", "transform", "load"]))
"""

# The server names a triggered run after the clock, so such a run goes by "new".
RUNS = """WITH r AS (SELECT *, dag_id || ' run ' || iif(run_id LIKE 'manual__2%', 'new', run_id) AS fact
          FROM dag_run) """
FACTS = [
    "SELECT dag_id, iif(is_paused, 'paused', 'active') AS state FROM dag",
    "SELECT dag_id, count(*) AS favorite FROM dag_favorite GROUP BY dag_id",
    RUNS + "SELECT fact, state, conf, content AS note FROM r LEFT JOIN dag_run_note ON dag_run_id = r.id",
    RUNS
    + """SELECT fact || ' task ' || task_id, t.state, content AS note FROM task_instance t
         JOIN r USING (dag_id, run_id) LEFT JOIN task_instance_note ON ti_id = t.id""",
    "SELECT 'variable ' || key, val AS value, description FROM variable",
    "SELECT 'pool ' || pool, slots, description, include_deferred FROM slot_pool",
    """SELECT 'connection ' || conn_id, conn_type AS type, host, port, login, password, schema, description,
       extra FROM connection""",
    *(f"SELECT '{table}', count(*) AS 'rows' FROM {table}" for table in ["backfill", "xcom", "asset_event"]),
]


def seed(api):
    for dag, states in [
        ("orders_etl", "success failed success success failed success running"),
        ("billing_export", "success success failed"),
        ("train_model", "running"),
    ]:
        for day, state in enumerate(states.split(), 1):
            run, date = f"{dag.split('_')[0]}_{day:02}", f"2025-03-{day:02}T00:00:00Z"
            api("POST", f"/dags/{dag}/dagRuns", dag_run_id=run, logical_date=date, run_after=date)
            if state != "running":
                api("PATCH", f"/dags/{dag}/dagRuns/{run}", state=state)
    variables = {"env": "staging", "batch_size": "500", "retention_days": "30", "old_bucket": "archive-2019"}
    variables |= {"maintenance_mode": "off", "report_email": "reports@example.test", "region": "eu-west-1"}
    variables |= {f"flag_{n:02}": "on" for n in range(1, 57)}
    entities = [{"key": key, "value": value} for key, value in variables.items()]
    api("PATCH", "/variables", actions=[{"action": "create", "entities": entities}])
    for name, slots in [("etl", 16), ("gpu", 2), ("reporting", 4), ("scratch", 1)]:
        api("POST", "/pools", name=name, slots=slots)
    for name, kind, port in [
        ("warehouse", "postgres", 5432),
        ("orders_db", "postgres", 5433),
        ("crm", "mysql", 3306),
        ("old_ftp", "ftp", 21),
        ("scratch", "http", 8080),
    ]:
        host = f"{name.replace('_', '-')}.example.test"
        api("POST", "/connections", connection_id=name, conn_type=kind, host=host, port=port, login="svc")


@contextmanager
def start(folder):
    home, port = folder / "airflow", free_port()
    (home / "dags").mkdir(parents=True)
    (home / "dags" / "pipelines.py").write_text(DAGS)
    env = {**SETTINGS, "AIRFLOW_HOME": str(home), "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32)}
    for command in ["db migrate", "dags reserialize"]:
        subprocess.run([PROGRAM, *command.split()], env=env, check=True, stdout=subprocess.DEVNULL)
    origin = f"http://127.0.0.1:{port}"
    server = [PROGRAM, "api-server", "--host", "127.0.0.1", "--port", str(port), "--apps", "core"]
    with serving(server, home, f"{origin}/api/v2/version", env):
        token = Api(origin)("GET", "/auth/token")["access_token"]
        seed(Api(f"{origin}/api/v2", f"Bearer {token}"))
        (folder / "token").write_text(token)
        config = f"""[tools.airflow]
openapi = "{origin}/openapi.json"
base_url = "{origin}"
credentials = {{ HTTPBearer = "file:token" }}
{ALLOW_WRITES}"""
        yield config, lambda: read_facts(home / "airflow.db", FACTS)
