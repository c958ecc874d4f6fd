"""Reading an endpoint's arguments from the words of a request, with no language model."""
