"""The one way from a user's bytes to text."""

import webencodings


def decode(data: bytes) -> str:
    """UTF-8, or what a byte order mark says. Stray bytes, as in cp1252 comments, become U+FFFD."""
    return str(webencodings.decode(data, webencodings.UTF8)[0])
