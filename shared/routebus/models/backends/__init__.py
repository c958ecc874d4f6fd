"""Decision backends: models that choose among the options the planner offers."""
