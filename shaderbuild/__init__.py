"""A plugin-based build system for shader assets."""
