"""The meaning of each IR operation."""
