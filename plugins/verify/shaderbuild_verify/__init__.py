"""`build --verify`: holds each sliced binary against the plain compiler's."""
