"""Planning as a generator of questions. Nothing here does I/O."""
