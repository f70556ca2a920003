"""`shaderbuild watch`: rebuilds on every save."""
