"""Tells whether a shader expands a built-in macro that bare forms and shortcuts would get wrong.

Pasting can make such a name, so the files need not have it. Each is defined as a string, which
either shows in the output or is an error.
"""

import re

_TRAP = "__shaderbuild_trap"
ARGS = (
    *(f'-D{name}="{_TRAP}"' for name in ("__LINE__", "__BASE_FILE__", "_Pragma")),
    "-Wno-error=builtin-macro-redefined",
)
_WARNING = re.compile(rf'.*builtin macro.*\n#define \w+ "{_TRAP}".*\n.*\n')


def without_warnings(messages: str) -> str:
    """Less those that setting the traps gave."""
    return _WARNING.sub("", messages)


def sprung(text: str | None, messages: str) -> bool:
    """The traps also change what DXC says of a shader that defines a built-in macro itself."""
    return text is None or _TRAP in text or _TRAP in messages or "builtin macro" in messages
