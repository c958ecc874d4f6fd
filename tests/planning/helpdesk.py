"""A made-up helpdesk API, with what real ones have: envelopes, opaque ids, nested bodies and poor filters."""

import asyncio
import json
import re

from routebus import InMemoryRegistry, PlanRequest, SchemaPlanner
from routebus.sources.load import load_tools
from routebus.text.selections import describe_steps

TEXT, NUMBER, FLAG = ({"type": kind} for kind in ("string", "integer", "boolean"))
TIME, UUID = ({"type": "string", "format": form} for form in ("date-time", "uuid"))
STATUS = {"type": "string", "enum": ["open", "closed", "cancelled"]}


def record(required=(), **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def many(item):
    return {"type": "array", "items": item}


AGENT = record(id=UUID, login=TEXT, email=TEXT, admin=FLAG, active=FLAG)
QUEUE = record(id=UUID, name=TEXT, archived=FLAG, members=many(TEXT), created_at=TIME)
TICKET = record(
    id=NUMBER,
    title=TEXT,
    description=TEXT,
    status=STATUS,
    tags=many(TEXT),
    assignees=many(AGENT),
    author=AGENT,
    queue_id=UUID,
    votes=NUMBER,
    created_at=TIME,
)
MACRO = record(id=UUID, name=TEXT, text=TEXT, enabled=FLAG)
CHANGES = {"title": TEXT, "description": TEXT, "tags": many(TEXT), "assignees": many(TEXT), "queue_id": UUID}
LABELS = {"type": "object", "additionalProperties": TEXT}
PAGE = {"limit": NUMBER, "offset": NUMBER}

# Method and path: the operation's id, its summary, its answer, and its query or body.
OPERATIONS = {
    "GET /me": ("getMe", "Get the current agent", AGENT, {}),
    "GET /agents": ("listAgents", "List agents", many(AGENT), PAGE),
    "PATCH /agents/{agent_id}": ("updateAgent", "Update an agent", AGENT, record(admin=FLAG, active=FLAG)),
    "GET /tickets": (
        "listTickets",
        "List tickets",
        many(TICKET),
        PAGE | {"status": STATUS | {"enum": ["open", "closed", "all"]}},
    ),
    "POST /tickets": ("createTicket", "Create a ticket", TICKET, record(["title"], **CHANGES)),
    "GET /tickets/{ticket_id}": ("getTicket", "Get a ticket", TICKET, {}),
    "PATCH /tickets/{ticket_id}": (
        "updateTicket",
        "Update a ticket",
        TICKET,
        record(status=STATUS, **CHANGES),
    ),
    "DELETE /tickets/{ticket_id}": ("deleteTicket", "Delete a ticket", None, {}),
    "POST /tickets/{ticket_id}/escalate": ("escalateTicket", "Escalate a ticket", TICKET, {}),
    "POST /tickets/{ticket_id}/notes": (
        "createNote",
        "Add a note to a ticket",
        None,
        record(["text"], text=TEXT),
    ),
    "PATCH /notes/{note_id}": ("updateNote", "Update a note", None, record(text=TEXT)),
    "GET /queues": ("listQueues", "List queues", many(QUEUE), PAGE | {"exclude_archived": FLAG}),
    "POST /queues": ("createQueue", "Create a queue", QUEUE, record(["name"], name=TEXT, labels=LABELS)),
    "GET /queues/{queue_id}": ("getQueue", "Get a queue", QUEUE, {}),
    "PATCH /queues/{queue_id}": (
        "updateQueue",
        "Update a queue",
        QUEUE,
        record(name=TEXT, archived=FLAG, members=many(TEXT)),
    ),
    "DELETE /queues/{queue_id}": ("deleteQueue", "Delete a queue", None, {}),
    "POST /shift_plans": ("createShiftPlan", "Create a shift plan", QUEUE, record(["name"], name=TEXT)),
    "GET /shift_plans/{plan_id}": ("getShiftPlan", "Get a shift plan", QUEUE, {}),
    "DELETE /drafts": ("deleteDrafts", "Delete drafts", None, {}),
    "POST /queues/{queue_id}/drain": ("forceDrainQueue", "Drain a queue", None, {}),
    "GET /macros": ("listMacros", "List macros", many(MACRO), {}),
    "GET /macros/{macro_id}": ("getMacro", "Get a macro", MACRO, {}),
    "PUT /macros/{macro_id}": (
        "updateMacro",
        "Update a macro",
        MACRO,
        record(name=TEXT, text=TEXT, enabled=FLAG),
    ),
}


def _operation(method, path, name, summary, answer, given):
    ids = {key: NUMBER if key in ("ticket_id", "note_id") else UUID for key in re.findall(r"{(\w+)}", path)}
    parameters = [{"name": key, "in": "path", "required": True, "schema": own} for key, own in ids.items()]
    operation = {"operationId": name, "summary": summary, "parameters": parameters}
    operation["responses"] = {"200": {"description": ""} | (_enveloped(answer) if answer else {})}
    if method == "GET":
        parameters += [{"name": key, "in": "query", "schema": own} for key, own in given.items()]
    elif given:
        operation["requestBody"] = _enveloped(given) | {"required": True}
    return operation


def _enveloped(schema):
    return {"content": {"application/json": {"schema": record(["data"], data=schema)}}}


def helpdesk(folder, analyzer=None, more=None):
    paths = {}
    for key, described in (OPERATIONS | (more or {})).items():
        method, path = key.split()
        paths.setdefault(path, {})[method.lower()] = _operation(method, path, *described)
    document = {"openapi": "3.0.3", "info": {"title": "Helpdesk"}, "servers": [{"url": "http://127.0.0.1:9"}]}
    (folder / "helpdesk.json").write_text(json.dumps(document | {"paths": paths}))
    registry = InMemoryRegistry()
    registry.update_many(asyncio.run(load_tools(str(folder / "helpdesk.json"), name="desk")).tools)
    planner = SchemaPlanner(registry, analyzer)
    return lambda query, **options: planner.plan(PlanRequest(query=query, **({"max_calls": 3} | options)))


def in_short(plan):
    """Each call with its arguments and steps, as one line."""
    lines = []
    for call in plan.calls:
        steps = describe_steps(call.lookups, call.condition, call.select, call.all)
        arguments = json.dumps(call.arguments, sort_keys=True) if call.arguments else ""
        lines.append(" | ".join([f"{call.endpoint} {arguments}".strip(), *(f"{a}: {b}" for a, b in steps)]))
    return " + ".join(lines).replace("desk.", "").replace('"', "'")
