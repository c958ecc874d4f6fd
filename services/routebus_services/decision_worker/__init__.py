"""Takes decisions from one backend's queue and answers them."""
