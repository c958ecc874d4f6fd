"""A real Kinto in memory, seeded. Every body is wrapped in `data`, and a list's next page is in a header."""

import base64
import json
from contextlib import contextmanager
from pathlib import Path

from judge import ALLOW_WRITES, Api, free_port, serving

PROGRAM = Path(__file__).parents[2] / ".tools" / "kinto" / "bin" / "kinto"
PASSWORD = "labpass123"
KINTO_INI = """[server:main]
use = egg:waitress#main
host = 127.0.0.1
port = %(http_port)s
[app:main]
use = egg:kinto
kinto.includes = kinto.plugins.accounts
kinto.storage_backend = kinto.core.storage.memory
kinto.cache_backend = kinto.core.cache.memory
kinto.permission_backend = kinto.core.permission.memory
kinto.userid_hmac_secret = for-tests
kinto.paginate_by = 25
kinto.account_create_principals = system.Everyone
kinto.account_read_principals = account:alice
kinto.account_write_principals = account:alice
kinto.bucket_create_principals = account:alice
multiauth.policies = account
multiauth.policy.account.use = kinto.plugins.accounts.AccountsPolicy
"""
CHILDREN = {"": ["accounts", "buckets"], "buckets": ["collections", "groups"], "collections": ["records"]}


def seed(api):
    def put(path, **data):
        api("PUT", path, data=data)

    for name in ["bob", "carol", "dave"]:
        put(f"/accounts/{name}", password=PASSWORD)
    for bucket, collections in [
        ("infra", "hosts certificates scratch"),
        ("web", "flags redirects drafts"),
        ("mobile", "releases"),
        ("scratch", ""),
        ("sandbox", ""),
    ]:
        put(f"/buckets/{bucket}")
        for collection in collections.split():
            put(f"/buckets/{bucket}/collections/{collection}")
    for group, members in [
        ("infra/groups/oncall", "bob carol"),
        ("infra/groups/admins", "alice"),
        ("infra/groups/contractors", "dave"),
        ("infra/groups/auditors", "bob"),
        ("web/groups/editors", "carol dave"),
    ]:
        put(f"/buckets/{group}", members=[f"account:{name}" for name in members.split()])
    for n in range(1, 61):
        host = {"region": ["eu", "us", "ap"][n % 3], "status": "retired" if n % 10 == 0 else "active"}
        put(f"/buckets/infra/collections/hosts/records/host-{n:02}", **host, cpus=64 if n == 37 else 4)
    for name, enabled, owner in [
        ("dark-mode", True, "carol"),
        ("new-checkout", False, "bob"),
        ("beta-search", False, "carol"),
        ("old-banner", True, "dave"),
        ("chat-widget", True, "bob"),
    ]:
        put(f"/buckets/web/collections/flags/records/{name}", enabled=enabled, owner=owner)
    for n, title in enumerate(["Spring sale", "Pricing update", "Hiring post"], 1):
        put(f"/buckets/web/collections/drafts/records/d{n}", title=title)
    for n, channel in enumerate(["stable", "stable", "beta"], 1):
        put(f"/buckets/mobile/collections/releases/records/build-{n}", channel=channel)


def objects(api, parent="", kind=""):
    for child in CHILDREN.get(kind, []):
        page, bound = None, ""
        while page != []:
            page = api("GET", f"{parent}/{child}?_sort=-last_modified{bound}")["data"]
            for found in page:
                path, bound = f"{parent}/{child}/{found['id']}", f"&_before={found['last_modified']}"
                yield path, found
                yield from objects(api, path, child)


def read_facts(api):
    """An object whose id the server made up goes by "new". A permission that names only alice is no fact."""
    facts = {}
    for path, found in objects(api):
        made_up = len(found["id"]) == 36
        name = path[1:].replace(found["id"], "new") if made_up else path[1:]
        facts[f"{name}.exists"] = facts.get(f"{name}.exists", 0) + 1
        for field, value in found.items():
            if field not in ("id", "last_modified", "password") and value not in (None, "", [], {}):
                facts[f"{name}.{field}"] = sorted(value, key=json.dumps) if isinstance(value, list) else value
        if not path.startswith("/accounts") and "/records/" not in path:
            for permission, holders in api("GET", path)["permissions"].items():
                if others := sorted(set(holders) - {"account:alice"}):
                    facts[f"{name}.may_{permission}"] = others
    return facts


@contextmanager
def start(folder):
    port = free_port()
    (folder / "kinto.ini").write_text(KINTO_INI)
    url, login = f"http://127.0.0.1:{port}/v1", f"alice:{PASSWORD}"
    with serving([PROGRAM, "start", "--ini", "kinto.ini", "--port", str(port)], folder, f"{url}/", {}):
        Api(url)("PUT", "/accounts/alice", data={"password": PASSWORD})
        api = Api(url, "Basic " + base64.b64encode(login.encode()).decode())
        seed(api)
        (folder / "login").write_text(api.authorization)
        config = f"""[tools.kinto]
openapi = "{url}/__api__"
base_url = "{url}"
headers = {{ Authorization = "file:login" }}
{ALLOW_WRITES}"""
        yield config, lambda: read_facts(api)
