"""Learning from use: the evidence, the examples made of it, and the trial that they must pass."""
