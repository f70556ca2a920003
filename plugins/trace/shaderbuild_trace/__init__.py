"""Looks inside a simulation case: source-level traces, and which descriptors it touches."""
