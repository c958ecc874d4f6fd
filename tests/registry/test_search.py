from routebus import InMemoryRegistry, tool_from_functions
from routebus.catalog.search import matching


def create_issue_attachment():
    """Create an issue attachment."""


def create_issue():
    """Create an issue. Only the date of a deadline counts, and never its time of day."""


def report_fault():
    """Creates an issue."""


def list_issues():
    """List the issues."""


async def test_a_search_puts_the_closest_name_first():
    registry = InMemoryRegistry()
    registry.register(
        tool_from_functions("desk", [report_fault, create_issue_attachment, create_issue, list_issues])
    )
    routes = (await registry.log.snapshot()).entries["desk"].routes.values()
    found = [route.endpoint.name for route in matching(routes, "create an issue")]
    assert found == ["create_issue", "create_issue_attachment", "report_fault"]
