import dataclasses
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from routebus import EndpointSpec, ExecutionPolicy, PolicyDecision, PolicyRule, ToolSpec

READ, WRITE, UNCLASSIFIED = {"read_only": True}, {"read_only": False}, {}
DELETE = {"read_only": False, "destructive": True}


def decide(policy, kind=WRITE, *, remote=True, caller="ops", **arguments):
    endpoint = EndpointSpec(name="act", **kind)
    tool = ToolSpec(name="crm", endpoints=[endpoint], remote=remote)
    return policy.evaluate(tool, endpoint, SimpleNamespace(arguments=arguments), caller=caller)


def with_rules(*rules, **switches):
    return ExecutionPolicy(rules=rules, **switches)


@pytest.mark.parametrize(
    ("switches", "kind", "remote", "effect"),
    [
        ({}, READ, True, "allow"),
        ({}, WRITE, True, "deny"),
        ({}, WRITE, False, "deny"),
        ({}, UNCLASSIFIED, True, "deny"),
        ({}, UNCLASSIFIED, False, "allow"),
        ({"allow_mutations": True}, WRITE, True, "allow"),
        ({"allow_mutations": True}, DELETE, True, "deny"),
        ({"allow_mutations": True}, UNCLASSIFIED, True, "deny"),
        ({"allow_destructive": True}, DELETE, True, "deny"),
        ({"allow_mutations": True, "allow_destructive": True}, DELETE, True, "allow"),
        ({"allow_unclassified_remote": True}, UNCLASSIFIED, True, "allow"),
        ({"approval_mode": "all"}, READ, True, "require_approval"),
        ({"approval_mode": "all"}, WRITE, True, "deny"),
        ({"approval_mode": "non_read_only"}, READ, True, "allow"),
        ({"approval_mode": "non_read_only"}, UNCLASSIFIED, False, "require_approval"),
        ({"approval_mode": "non_read_only", "allow_mutations": True}, WRITE, True, "require_approval"),
    ],
)
def test_with_no_rule_the_switches_fail_closed(switches, kind, remote, effect):
    decision = decide(ExecutionPolicy(**switches), kind, remote=remote)
    assert (decision.effect, decision.source, decision.operation) == (effect, "default", "crm.act")


def test_the_first_matching_rule_wins_and_may_grant_or_narrow():
    grant, narrow = PolicyRule("allow", "crm.a*", "grant"), PolicyRule("deny", "crm.*", "narrow")
    assert decide(with_rules(grant, narrow), DELETE) == PolicyDecision(
        "allow", "rule", "crm.act", "grant", "rule grant says allow"
    )
    assert decide(with_rules(narrow, grant, allow_mutations=True), READ).rule_name == "narrow"
    assert decide(with_rules(PolicyRule("require_approval")), DELETE).effect == "require_approval"


@pytest.mark.parametrize(
    ("predicate", "kind", "matches"),
    [
        ({"operation": "CRM.*"}, WRITE, False),
        ({"operation": "crm.ac?"}, WRITE, True),
        ({"remote": False}, WRITE, False),
        ({"read_only": False}, WRITE, True),
        ({"read_only": False}, UNCLASSIFIED, False),
        ({"destructive": True}, WRITE, False),
        ({"destructive": False}, WRITE, True),
        ({"unclassified": True}, UNCLASSIFIED, True),
        ({"unclassified": True}, READ, False),
        ({"caller": "op*"}, WRITE, True),
        ({"caller": "agent"}, WRITE, False),
    ],
)
def test_predicates_constrain_a_pattern(predicate, kind, matches):
    assert (decide(with_rules(PolicyRule("allow", **predicate)), kind).source == "rule") == matches


@pytest.mark.parametrize(
    ("condition", "value", "verdict"),
    [
        ({"one_of": ["site", "docs"]}, "docs", "holds"),
        ({"one_of": ["site"]}, "Site", "fails"),
        ({"one_of": [1]}, True, "unjudged"),
        ({"one_of": [1]}, 1.0, "holds"),
        ({"none_of": ["prod"]}, ["prod"], "unjudged"),
        ({"none_of": ["prod"]}, None, "unjudged"),
        ({"below": 100}, 99.5, "holds"),
        ({"below": 100}, 100, "fails"),
        ({"below": 100}, "5", "unjudged"),
        ({"below": 100}, float("nan"), "unjudged"),
        ({"at_least": 1, "at_most": 5}, 5, "holds"),
        ({"above": 0}, 0, "fails"),
        ({"matches": "docs/*"}, "docs/a.md", "holds"),
        ({"matches": "docs/*"}, "docs/../secret", "unjudged"),
    ],
)
def test_conditions(condition, value, verdict):
    policy = with_rules(PolicyRule("require_approval", when={"x": condition}), allow_mutations=True)
    assert (
        decide(policy, x=value).effect
        == {"holds": "require_approval", "fails": "allow", "unjudged": "deny"}[verdict]
    )


def test_a_condition_can_name_a_nested_argument():
    policy = with_rules(PolicyRule("allow", when={"order.amount": {"below": 10}}))
    assert decide(policy, order={"amount": 3}).effect == "allow"
    assert "cannot judge the argument 'order.amount'" in decide(policy, order=[3]).reason


@given(st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists))
def test_no_value_slips_past_a_bound(value):
    capped = with_rules(PolicyRule("deny", when={"amount": {"at_least": 100}}), allow_mutations=True)
    within = type(value) in (int, float) and value < 100
    assert (decide(capped, amount=value).effect == "allow") == within


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: PolicyRule("permit"),
        lambda: PolicyRule("allow", " "),
        lambda: PolicyRule("allow", hide=True),
        lambda: PolicyRule("allow", when={"x": {}}),
        lambda: ExecutionPolicy(approval_mode="sometimes"),
    ],
)
def test_a_mistaken_policy_cannot_be_made(mistake):
    with pytest.raises(ValueError):
        mistake()


def test_policies_are_frozen_dataclasses():
    with pytest.raises(dataclasses.FrozenInstanceError):
        ExecutionPolicy().allow_mutations = True
    assert dataclasses.replace(ExecutionPolicy(), allow_mutations=True).allow_mutations
