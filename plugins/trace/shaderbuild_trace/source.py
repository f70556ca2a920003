"""What debug info gets wrong or leaves out, read from the source so that no value is misnamed."""

import re
from collections.abc import Iterable, Sequence

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")


class Doubts:
    """DXIL lays a matrix out by its majorness without saying which. SPIR-V merges bit fields."""

    def __init__(self, texts: Iterable[bytes], args: Sequence[str]) -> None:
        text = _COMMENT.sub("", b"\n".join(texts).decode(errors="replace"))
        self._row_major = any(arg[1:] == "Zpr" for arg in args)
        other = "column_major" if self._row_major else "row_major"
        declarations = re.findall(rf"\b{other}\b[^;{{]*", text)
        self._turned = {word for each in declarations for word in re.findall(r"\w+", each)}
        hiding = rf"pack_matrix|#\s*define\b(?:\\\r?\n|.)*\b{other}|(?:typedef|using)\b[^;]*{other}"
        self._all_turned = bool(re.search(hiding, text))
        self.bit_fields = set(re.findall(r"[\w,]\s+(\w+)\s*:\s*\d+\s*(?=[;,])", text))

    def row_major(self, name: str) -> bool | None:
        """Of a variable or a member that is a matrix. None if that is not certain."""
        return None if self._all_turned or name in self._turned else self._row_major
