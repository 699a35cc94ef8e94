"""Generated history, simulated latency and pinned releases."""
