"""Running accepted calls: checks, approvals, claims and outcomes."""
