"""Observers that report what a shader must not do."""
