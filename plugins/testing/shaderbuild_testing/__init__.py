"""Throwaway projects for testing plugins. pytest finds the fixture by itself."""
