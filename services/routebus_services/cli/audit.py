"""`routebus audit`."""

import typer

from routebus_services.cli import audit_events

app = typer.Typer(help="Read, verify and replay the audit log.", no_args_is_help=True)

app.command()(audit_events.tail)
app.command()(audit_events.show)
