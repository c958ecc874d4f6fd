from tests.journal.fixtures import cli, local, place  # noqa: F401
