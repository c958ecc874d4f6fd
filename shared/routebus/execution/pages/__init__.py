"""Whole lists: what a response says of its pages, the step to the next, and the walk over all of them."""
