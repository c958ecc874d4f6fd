"""The audit log: writing it, reading it, and computing its decisions again."""
