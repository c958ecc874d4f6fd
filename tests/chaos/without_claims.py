"""`routebus`, with an executor that sends first and records after: the fault test must catch it."""

from routebus.execution.attempt import Attempt
from routebus_services.cli.main import main


async def _always_granted(self, lease_until):
    return None


if __name__ == "__main__":
    Attempt.claim, Attempt.end_claimed = _always_granted, Attempt.end_unclaimed
    main()
