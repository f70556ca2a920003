"""Ray tracing: scenes, ray queries and pipelines of library shaders. See docs/rays.md."""
