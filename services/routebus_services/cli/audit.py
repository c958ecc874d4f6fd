"""`routebus audit`."""

import typer

from routebus_services.cli import audit_events, audit_export, audit_integrity, audit_replay, audit_reports

app = typer.Typer(help="Read, verify and replay the audit log.", no_args_is_help=True)

_READ, _CHECK, _KEEP = "Read", "Check", "Keep"

app.command(rich_help_panel=_READ)(audit_events.tail)
app.command(rich_help_panel=_READ)(audit_events.show)
app.command(rich_help_panel=_READ)(audit_reports.stats)
app.command(rich_help_panel=_READ)(audit_reports.gaps)
app.command(rich_help_panel=_READ)(audit_reports.shadow)
app.command(rich_help_panel=_READ)(audit_export.export)
app.command(rich_help_panel=_READ)(audit_export.feedback)
app.command(rich_help_panel=_CHECK)(audit_integrity.verify)
app.command(rich_help_panel=_CHECK)(audit_replay.replay)
app.command(rich_help_panel=_CHECK)(audit_replay.what_if)
app.command(rich_help_panel=_KEEP)(audit_integrity.retention)
app.command(rich_help_panel=_KEEP)(audit_integrity.key)
