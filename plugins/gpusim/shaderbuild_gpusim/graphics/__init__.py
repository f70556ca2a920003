"""Vertex and mesh pipelines, and the rasteriser between them and a pixel shader."""
