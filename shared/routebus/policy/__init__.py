"""Local authority: which calls may run, for whom, and how often."""
