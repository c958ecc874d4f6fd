"""What every other package may use: errors, logging, tracing, and the shape of code that does no I/O."""
