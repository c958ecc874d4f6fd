"""Finding the routes that suit a reading, from an index of the catalog."""
