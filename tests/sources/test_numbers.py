"""Numbers keep their digits, from the caller to the tool and back."""

import json
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from routebus_contracts.jsontext import from_json, to_json
from tests.sources.documents import NUMBER, argument, document, operation, record, result
from tests.support.cli import routebus
from tests.support.http import Reply

AMOUNT = {"type": "number"}
LONG = "98765432109876543.21"


@given(st.floats(allow_nan=False, allow_infinity=False), st.decimals(-(10**30), 10**30, places=12))
def test_a_number_is_a_decimal_only_where_a_float_would_change_it(short, long):
    assert type(from_json(to_json(short))) is float
    assert Decimal(to_json(from_json(to_json(long))).decode()) == long


def test_a_long_decimal_passes_policy_the_tool_and_the_audit_log(save, server, tmp_path):
    body = record(sum=AMOUNT)
    pay = operation("pay", takes=body, gives=body, parameters=[argument("fee", schema=AMOUNT)])
    source = save(document({"post /pay": pay}))
    rule = '[[policy.rules]]\neffect = "allow"\nwhen = { sum = { above = 98765432109876543 } }\n'
    target = "--db", tmp_path / "r.db", "--config", save(rule, "routebus.toml")
    server.reply(lambda request: Reply(body=request.body, headers={"Content-Type": "application/json"}))
    routebus("tools", "add", source, "--base-url", server.url, *target)
    given = "--args", f'{{"sum": {LONG}}}', "--arg", f"fee={LONG}", "--idempotency-key", "k"
    ran = routebus("call", "api.pay", *given, "--json", *target)
    (sent,) = server.requests
    assert (sent.target, sent.body.decode()) == (f"/pay?fee={LONG}", f'{{"sum":{LONG}}}')
    (only,) = json.loads(ran.out, parse_float=Decimal)["results"]
    assert (only["data"], only["warnings"]) == ({"sum": Decimal(LONG)}, [])
    routebus("audit", "export", "--output", tmp_path / "log.jsonl", *target)
    assert f'"sum":{LONG}' in (tmp_path / "log.jsonl").read_text()


async def test_a_whole_number_is_sent_as_an_integer_where_one_is_due(tool, server, client_for):
    source = document({"post /a": operation("do", takes=record(a=NUMBER, b=NUMBER, c=NUMBER, d=AMOUNT))})
    client = await client_for([await tool(source, base_url=server.url)])
    await result(client, "api.do", {"a": 7.0, "b": 1e23, "c": Decimal("9007199254740993.0"), "d": 7.0})
    assert server.requests[0].body == b'{"a":7,"b":1' + b"0" * 23 + b',"c":9007199254740993,"d":7.0}'
