"""Runs compiled shaders without a GPU."""
