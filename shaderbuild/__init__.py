"""A plugin-based build system for shader assets. `load` is the way in: see docs/engines.md."""

# A no-op build imports this file, so it imports nothing, not even `typing`, until asked.
TYPE_CHECKING = False
__all__ = ["BuiltShader", "Finding", "Summary", "UsageError", "Workspace", "load"]

if TYPE_CHECKING:
    from shaderbuild.errors import UsageError
    from shaderbuild.summary import Finding, Summary
    from shaderbuild.workspace import BuiltShader, Workspace, load
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'shaderbuild' has no attribute {name!r}")
        from shaderbuild import workspace

        return getattr(workspace, name)
