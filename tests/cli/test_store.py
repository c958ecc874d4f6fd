from pathlib import Path

APPROVAL = '[[policy.rules]]\neffect = "require_approval"\noperation = "shop.create*"\n'


def test_a_shorter_retention_takes_effect_only_when_it_is_applied(db):
    (config := Path("routebus.toml")).write_text("[executor]\nretention_days = 90\n")
    assert db("call", "shop.listBikes").code == 0
    config.write_text("")
    assert db("store", "retention", "--apply").code == 2
    config.write_text("[executor]\nretention_days = 3\n")
    assert "90 days" in db("store", "retention").out and "retention --apply" in db("doctor").out
    assert "3 days" in db("store", "retention", "--apply").out


def test_restored_voids_what_was_waiting(db, shop):
    Path("routebus.toml").write_text(APPROVAL)
    approval = db("call", "shop.createOrder", "--arg", "item=bell", "--json").json["results"][0][
        "approval_id"
    ]
    assert "voided 1" in db("store", "restored").out and approval in db("unknown", "list").out
    assert db("approvals", "approve", approval).code != 0 and shop.orders == []


def test_run_looks_its_key_up_before_it_plans(db, shop):
    Path("routebus.toml").write_text("[policy]\nallow_mutations = true\n")
    run = ("run", "create an order", "--arg", "item=bell", "--idempotency-key", "k", "--json")
    first = db(*run).json
    assert db("tools", "remove", "shop").code == 0
    assert db(*run).json == first and len(shop.orders) == 1
