"""The core's manifest keys, and the one way in which every key is checked and layered."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import msgspec

from shaderbuild.api import Diagnostic, Option
from shaderbuild.errors import UsageError, suggest

Value = bool | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | float | str
"""Of a define: `true` is a bare `-D NAME`, and `false` leaves it undefined."""

Positive = Annotated[float, msgspec.Meta(gt=0)]
Layer = dict[str, Any]

CORE = (
    Option("out", str, "build", "The output folder", project_wide=True),
    Option("plugins", list[str], [], "Python files to load as plugins", project_wide=True),
    Option("timeout", Positive, 120, "Seconds that one action may take", project_wide=True),
    Option("memory_limit", Positive, 4096, "MiB that one worker may use", project_wide=True),
    Option("targets", list[str], None, "The formats to build"),
    Option("stages", dict[str, str], {}, "Shader stages by file name pattern"),
    Option("defines", dict[str, Value], {}, "Macros"),
    Option("output", str, "{target}/{source}.{entry}{variant}.{ext}", "Each binary's name"),
    Option("publish", dict[str, bool], {}, "Products to keep out of the output folder, as false"),
    Option(
        "severity",
        dict[str, Literal["error", "warning", "note", "off"]],
        {},
        "Severities by diagnostic code",
    ),
)


def convert(value: Any, kind: Any, place: str) -> Any:
    """`value` as `kind`, or an error that names the place."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        text = str(error).replace("`$.", "`").replace("`$", "`").replace("`object`", "`table`")
        text = re.sub(r"Invalid enum value (.*?)( - at|$)", r"\1 is not allowed\2", text)
        text = re.sub(r"Object missing required field (`.*?`)", r"\1 is missing", text)
        if allowed := re.findall(r"Literal\[(.*?)\]", repr(kind)):
            text += f"; use {allowed[0]}"
        raise UsageError(f"{place}: {text[0].lower()}{text[1:]}") from None


class Options:
    def __init__(
        self, options: Iterable[Option], targets: Iterable[str], codes: Iterable[str]
    ) -> None:
        self.known: dict[str, Option] = {}
        for option in (*CORE, *options):
            if self.known.setdefault(option.name, option) != option:
                raise UsageError(
                    f"the option `{option.name}` is declared twice: rename the plugin's"
                )
        self.defaults = {name: option.default for name, option in self.known.items()}
        self._targets = list(targets)
        self._codes = sorted({"compiler-crash", "stage-error", *codes})

    def check(
        self, table: Any, place: str, *, project_wide: bool = False, others: Iterable[str] = ()
    ) -> Layer:
        """The options in a table, which may also hold `others` and `target.NAME` tables."""
        layer: Layer = {}
        for key, value in convert(table, dict[str, Any], place).items():
            if key in others:
                continue
            if key == "target":
                layer[key] = self.check_targets(value, f"{place} target")
            elif key not in self.known:
                hint = suggest(key, [*self.known, *others])
                raise UsageError(f"{place}: unknown key `{key}`: {hint}")
            elif self.known[key].project_wide and not project_wide:
                raise UsageError(f"{place}: `{key}` is for the whole project: move it to [project]")
            else:
                layer[key] = convert(value, self.known[key].type, f"{place}: `{key}`")
        for target in layer.get("targets", ()):
            self.check_target(target, f"{place}: `targets`")
        for code in layer.get("severity", ()):
            if code not in self._codes:
                hint = suggest(code, self._codes)
                raise UsageError(f"{place}: `severity`: unknown code `{code}`: {hint}")
        check_names(layer.get("defines", ()), f"{place}: `defines`")
        return layer

    def check_targets(self, tables: Any, place: str) -> dict[str, Layer]:
        if isinstance(tables, str | list):
            raise UsageError(f"{place}: to choose targets, write `targets = [...]`")
        layers = {}
        for name, table in convert(tables, dict[str, Any], place).items():
            self.check_target(name, place)
            inner = f"{place[:-1]}.{name}]" if place.endswith("]") else f"{place}.{name}"
            layers[name] = self.check(table, inner)
        return layers

    def check_target(self, name: str, place: str) -> None:
        if name not in self._targets:
            raise UsageError(f"{place}: unknown target `{name}`: {suggest(name, self._targets)}")

    def merge(self, layers: Iterable[Layer], target: str = "") -> dict[str, Any]:
        """Each layer, and then its table for `target`, over those before it."""
        merged = dict(self.defaults)
        for layer in layers:
            for key, value in (*layer.items(), *layer.get("target", {}).get(target, {}).items()):
                if key == "target":
                    continue
                if isinstance(value, dict) and merged[key]:
                    value = merged[key] | value
                elif isinstance(value, list) and merged[key] and key != "targets":
                    value = merged[key] + value
                merged[key] = value
        return merged


def check_names(names: Iterable[str], place: str) -> None:
    for name in names:
        if not (name.isascii() and name.isidentifier()):
            raise UsageError(f"{place}: `{name}` is not a macro name: write NAME = value")


def spell(defines: Mapping[str, Value]) -> dict[str, str]:
    """Defines as the compiler takes them."""
    return {
        name: "1" if value is True else str(value)
        for name, value in defines.items()
        if value is not False
    }


def judge(found: Iterable[Diagnostic], severities: Mapping[str, Any]) -> list[Diagnostic]:
    """With the severities that the manifest gives their codes."""
    pairs = ((each, severities.get(each.code, each.severity)) for each in found)
    return [msgspec.structs.replace(each, severity=to) for each, to in pairs if to != "off"]
