"""Decodes SPIR-V."""
