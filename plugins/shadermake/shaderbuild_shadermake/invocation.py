"""One ShaderMake command line, and the manifest options that it stands for."""

import os
import re
from collections.abc import Sequence
from typing import Any

from shaderbuild.errors import UsageError
from shaderbuild.files import Files
from shaderbuild.text import decode
from shaderbuild_shadermake import config
from shaderbuild_shadermake.words import Flags

FORMATS = ("binary", "header", "binaryBlob", "headerBlob")
_SHIFTS = {"s": 100, "t": 200, "b": 300, "u": 400}
_SHIFTED_SPACES = 8
_SWITCHES = {
    "WX": ["-WX"],
    "allResourcesBound": ["-all_resources_bound"],
    "matrixRowMajor": ["-Zpr"],
    "hlsl2021": ["-HV", "2021"],
}
# As `name=:letter`: `=` if it takes a value, and its short form if it has one.
_WORDS = """
    platform=:p config=:c out=:o binary:b header binaryBlob:B headerBlob:H compiler= help:h
    shaderModel=:m optimization=:O compilerOptions=:X include=:I define=:D
    PDB embedPDB stripReflection slang slangHLSL
    vulkanMemoryLayout= vulkanVersion= spirvExt= noRegShifts sRegShift= tRegShift= bRegShift=
    uRegShift= sourceDir= outputExt= flatten ignoreConfigDir serial verbose json diagnostics=
    force:f project= relaxedInclude= continue colorize compactProgress retryCount=
"""
KNOWN = dict(word.partition(":")[::2] for word in (*_WORDS.split(), *_SWITCHES))

Table = dict[str, Any]


class Invocation:
    """Its paths start at the working folder, and those that it gives start at `files.root`."""

    def __init__(self, flags: Flags, files: Files) -> None:
        _check(flags)
        self.flags, self._files = flags, files
        self.target = flags.last("platform").lower()
        self.config = flags.last("config")
        self._home = os.path.realpath(os.path.dirname(self.config.replace("\\", "/")))
        self._base = "" if "ignoreConfigDir" in flags else self._home
        self.sources = self._path(self._base, flags.last("sourceDir"))
        self.model = flags.shader_model("6_5")
        self.defines = macros(flags.all("define"))
        self.own_args = self._rooted(flags.compiler_words("compilerOptions"))

    def permutations(self) -> list[config.Permutation]:
        data = self._files.read(self._path(self._home, re.split(r"[/\\]", self.config)[-1]))
        if data is None:
            raise UsageError(f"{self.flags.place}: --config: there is no file {self.config}")
        return config.read(decode(data), self.config, self.flags.all("define"))

    def options(self) -> Table:
        flags = self.flags
        args = [word for name, words in _SWITCHES.items() if name in flags for word in words]
        if "PDB" in flags or "embedPDB" in flags:
            # Named by their code alone, permutations with equal code would have one PDB.
            args += ["-Zi", "-Zss" if "PDB" in flags and self.target == "dxil" else "-Zsb"]
        if "embedPDB" in flags:
            args.append("-Qembed_debug")
        # `defines` cannot hold a macro with parameters.
        args += [f"-D{k}={v}" for k, v in self.defines.items() if not k.isidentifier()]
        options: Table = {
            "include_dirs": [self._path(self._base, path) for path in flags.all("include")],
            "defines": {name: value for name, value in self.defines.items() if name.isidentifier()},
            "shader_model": self.model.replace("_", "."),
        }
        if self.target == "spirv":
            options["vulkan"] = flags.last("vulkanVersion", "1.3")
            options["layout"] = flags.matching(
                "vulkanMemoryLayout", "", "dx|gl|scalar", "dx, gl or scalar"
            )
            args += self._vulkan_args()
        elif "stripReflection" in flags:
            args.append("-Qstrip_reflect")
        options["args"] = args + self.own_args
        return {key: value for key, value in options.items() if value}

    def line_args(self, line: Flags, target: str) -> list[str]:
        return self._rooted(line.compiler_words(f"compilerOptions{target.upper()}"))

    def _vulkan_args(self) -> list[str]:
        flags = self.flags
        extensions = ("SPV_EXT_descriptor_indexing", "KHR", *flags.all("spirvExt"))
        args = [f"-fspv-extension={name}" for name in extensions]
        if "noRegShifts" in flags:
            return args
        # Not `shifts`, which would move the spaces above these too.
        for register, default in _SHIFTS.items():
            shift = str(flags.number(f"{register}RegShift", default))
            for space in range(_SHIFTED_SPACES):
                args += [f"-fvk-{register}-shift", shift, str(space)]
        return args

    def _rooted(self, words: list[str]) -> list[str]:
        """ShaderMake's compiler looks for an -I folder from the working folder."""
        rooted = []
        for before, word in zip(["", *words], words, strict=False):
            if before in ("-I", "/I"):
                word = self._path(word)
            elif word.startswith(("-I", "/I")) and word[2:]:
                word = "-I" + self._path(word[2:])
            rooted.append(word)
        return rooted

    def _path(self, *parts: str) -> str:
        """Relative where it can be, so that checkouts share their cached results.

        Links stay as they are, or a build would not notice one that is pointed elsewhere.
        """
        path = os.path.abspath(os.path.join(*(part.replace("\\", "/") for part in parts)))
        if os.path.splitdrive(path)[0] == os.path.splitdrive(self._files.root)[0]:
            path = os.path.relpath(path, self._files.root)
        return path.replace("\\", "/")


def macros(words: Sequence[str]) -> dict[str, str]:
    """A bare name is 1, to the compiler as to the blob's reader, which always asks for N=V."""
    parts = (word.partition("=") for word in words)
    return {name: value if sign else "1" for name, sign, value in parts}


def _check(flags: Flags) -> None:
    place = flags.place
    for name in ("slang", "slangHLSL"):
        if name in flags:
            raise UsageError(f"{place}: --{name} is not supported: only DXC compiles here")
    if flags.last("platform") == "DXBC":
        raise UsageError(f"{place}: --platform DXBC is not supported: it needs FXC, not DXC")
    for name in ("platform", "config"):
        if name not in flags:
            raise UsageError(f"{place}: --{name} is required")
    flags.matching("platform", "", "DXIL|SPIRV", "DXIL or SPIRV")
    if not any(name in flags for name in FORMATS):
        raise UsageError(f"{place}: choose outputs with --{', --'.join(FORMATS)}")
    if "vulkanMemoryLayout" in flags and flags.last("platform") != "SPIRV":
        raise UsageError(f"{place}: --vulkanMemoryLayout is only for --platform SPIRV")
