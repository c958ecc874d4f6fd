"""Finding the routes that answer a request."""
