"""What must hold after the faults. The tool's own request log is the authority."""

from collections import Counter, defaultdict

from routebus.review.verify import Expectations, verify_store
from routebus_contracts.events import ApprovalChanged, Checked, Finished, Planned, RegistryChanged
from tests.chaos.traffic import insist


async def judge(traffic, shop, bus):
    """The final statuses, and each broken promise with what broke it."""
    seen, broken = Counter(order["item"] for order in shop.orders), defaultdict(list)
    events = defaultdict(list)
    async for entry in bus.audit.entries():
        events[entry.event.id].append(entry.event)
    broken["sent twice"] = [item for item, times in seen.items() if times > 1]

    statuses = Counter()
    for item, answers in traffic.answers.items():
        final = await insist(lambda id=answers[0].id: traffic.agent.result(id))
        status = final.results[0].status
        statuses[status] += 1
        statuses["unknown, and never sent"] += status == "unknown" and not seen[item]
        told = {(answer.id, answer.results[0].status) for answer in answers}
        # An executor that was given up for lost may come back and say what happened.
        if not told <= {(final.id, status), (final.id, "unknown")}:
            broken["more than one final result"].append(item)
        if status != "unknown" and (status == "ok") != bool(seen[item]):
            broken["status contradicts the tool"].append((item, status))
        if f"{final.id}-0" in traffic.parked and status == "ok":
            traffic.approved.add(f"{final.id}-0")
        if status == "ok" and final.results[0].data != {"ordered": item}:
            statuses["ok, without its response"] += 1
        ends = [event for event in events[final.id] if isinstance(event, Finished)]
        if ({e.status for e in ends if e.late} or {e.status for e in ends}) != {status}:
            broken["outcome not audited as told"].append(item)
        if seen[item] and not any(isinstance(event, Checked) for event in events[final.id]):
            broken["sent with no check on record"].append(item)
    broken["write lost"] = [line[0] for line in traffic.script if line[0] not in traffic.answers]
    if (await insist(traffic.approver.unknown_page)).total != statuses["unknown"]:
        broken["unknown calls not listed"].append(statuses["unknown"])

    everything = [event for mine in events.values() for event in mine]
    approved = {e.approval_id for e in everything if isinstance(e, ApprovalChanged) and e.state == "approved"}
    broken["approval lost"] = sorted(traffic.approved - approved)
    broken["approval left waiting"] = [approval.id for approval in await insist(traffic.approver.approvals)]
    broken["plan event lost"] = sorted(
        set(traffic.plans) - {e.id for e in everything if isinstance(e, Planned)}
    )

    history = {commit.version: list(commit.changes) async for commit in bus.registry.history()}
    audited = {event.registry_version for event in everything if isinstance(event, RegistryChanged)}
    broken["commit lost"] = [
        name for name, version in traffic.commits.items() if history.get(version) != [name]
    ]
    broken["commit event lost"] = sorted(set(traffic.commits.values()) - audited)
    if len((await bus.registry.snapshot()).entries) != len(history):
        broken["versions are not one for each commit"].append(len(history))
    verification, _ = await verify_store(bus.audit.store, Expectations())
    broken["audit chain damaged"] = verification.damage
    broken["story incomplete"] = [call.id for call in verification.unfinished_calls]
    return statuses, {promise: cases for promise, cases in broken.items() if cases}
