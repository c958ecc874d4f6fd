"""Routes as tools for a language model. `routebus.Shortlist` is the public part."""
