"""Hubs, simulated agents and ClickHouse clusters."""
