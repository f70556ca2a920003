"""The suite's file format: HLSL and a YAML pipeline in one file, with `lit` directives."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from shaderbuild import text
from shaderbuild_gpusim.ir import Data

_PART = re.compile(r"^(?:#|//)--- *(\S+) *\n", re.MULTILINE)
_CONDITIONAL = re.compile(r"%if (\w+) %\{(.*?)%\}")
_APIS = {"dxil": "DirectX", "spirv": "Vulkan"}
_TYPES = {"Bool": "uint32", "Depth32": "float32"}


@dataclass
class Test:
    text: str
    parts: dict[str, str]
    command: str
    pipeline: dict[str, Any]

    def compilation(self, target: str, flags: list[str]) -> tuple[bytes, list[str]]:
        command = _CONDITIONAL.sub(lambda m: m[2] * (m[1] == _APIS[target]), self.command)
        args = shlex.split(re.sub(r"-Fo \S+", "", command).replace("%t/", ""))
        source = next(arg for arg in args if arg in self.parts)
        extra = ["-spirv", "-fspv-target-env=vulkan1.3"] * (target == "spirv")
        return self.parts[source].encode(), args + extra + flags

    def marked(self, directive: str, target: str, naming: str = "") -> bool:
        """Whether a directive such as XFAIL holds for DXC on every device of the target's API."""
        lines = re.findall(rf"{directive}: *(.*)", self.text)
        choices = [choice for line in lines for choice in re.split(r",|\|\|", line)]
        return any(
            {word.strip() for word in choice.split("&&")} <= {"DXC", _APIS[target]}
            for choice in choices
            if naming in choice
        )

    def is_for(self, target: str) -> bool:
        others = (other for other in _APIS if other != target)
        required_elsewhere = any(self.marked("REQUIRES", other) for other in others)
        if target == "spirv" and "[RootSignature" in self.text:
            return False
        return not (required_elsewhere or self.marked("UNSUPPORTED", target))


def read(path: Path) -> Test | None:
    """None unless it is one compute shader or library whose pipeline lists its results."""
    found = stages(path, "(?:cs|lib)_6", "\nResults:")
    return found[0] if len(found) == 1 else None


def stages(path: Path, profile: str = "[vhdgamp]s_6", holding: str = "Bindings:") -> list[Test]:
    """The test, once for each shader that it compiles, if its pipeline holds this text."""
    content = text.decode(path.read_bytes()).replace("\r\n", "\n")
    _, *pieces = _PART.split(content)
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True))
    joined = re.sub(r"\\\n.*?RUN:", " ", content)
    commands = re.findall(rf"RUN: *%dxc_target(?:_lib)? (.*{profile}.*)", joined)
    run = re.search(r"RUN: *%offloader .*?%t/(\S+\.yaml)", joined)
    if not commands or not run or holding not in parts.get(run[1], ""):
        return []
    document = parts[run[1]].replace("\t", " ").split("\n...")[0]
    document = re.sub(r",\s*(?=,)", "", document)  # LLVM's parser lets a comma repeat
    # Every scalar stays text: YAML's own numbers lack `nan`, `-0` and hexadecimal floats.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    pipeline = yaml.load(document, loader)
    return [Test(content, parts, command, pipeline) for command in commands]


def numbers(format: str, words: list[str]) -> Data:
    type = np.dtype(_TYPES.get(format, format.lower().replace("hex", "uint")))
    if type.kind == "f" and type.itemsize > 2:
        with np.errstate(over="ignore"):
            floats = [float.fromhex(w) if "0x" in w else float(w) for w in words]
            return np.array(floats).astype(type)
    # Halves are written as their bits.
    whole = [int(word, 0 if word.lstrip("-")[:2] in ("0x", "0b") else 10) for word in words]
    return (
        np.array([n % (1 << 64) for n in whole], np.uint64).astype(f"u{type.itemsize}").view(type)
    )


def contents(buffer: dict[str, Any]) -> list[Data]:
    """An array for each descriptor."""
    count = int(buffer.get("ArraySize", 1))
    if "FillSize" in buffer:
        fill = numbers(buffer["Format"], [buffer.get("FillValue", "0")])
        return [np.repeat(fill, int(buffer["FillSize"]) // fill.itemsize) for _ in range(count)]
    lists = buffer["Data"] if count > 1 else [buffer["Data"]]
    return [numbers(buffer["Format"], words) for words in lists]
