"""The parts of `scripts.benchmark_speed`. Each measurement runs in a process of its own."""
