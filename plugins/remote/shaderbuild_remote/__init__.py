"""A cache that a team shares, in an object store or a folder."""
