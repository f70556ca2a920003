"""A draft as TOML, with globs wherever they match exactly."""

import fnmatch
import json
import posixpath
import re
from typing import Any

from shaderbuild_init.draft import Draft, Shader

_TAIL = re.compile(r"((?:[_.-][A-Za-z]+|[A-Z]S)?\.\w+)$")


def manifest(draft: Draft) -> str:
    tables = [
        _comment(draft.note) + _table("[project]", {"targets": draft.targets, **draft.options})
    ]
    if draft.spirv and "spirv" in draft.targets:
        tables.append(_table("[target.spirv]", draft.spirv))
    groups: dict[str, list[Shader]] = {}
    for shader in draft.shaders:
        alike = (shader.left_out, shader.stage, shader.entry, shader.options, shader.note)
        groups.setdefault(repr(alike), []).append(shader)
    for _, shaders in sorted(groups.items()):
        first, sources = shaders[0], _patterns([shader.source for shader in shaders], draft.files)
        keys = {"source": sources[0] if len(sources) == 1 else sources, "stage": first.stage}
        keys |= {"entry": first.entry} if first.entry != "main" else {}
        text = _table("[[shader]]", keys | first.options)
        text = re.sub(r"(?m)^(?=.)", "# ", text) if first.left_out else text
        tables.append(_comment(first.note) + text)
    return "\n".join(tables)


def document(manifest: dict[str, Any]) -> str:
    """A manifest that is complete already."""
    tables = [_table("[project]", manifest["project"])]
    tables += [
        _table(f"[target.{name}]", keys) for name, keys in manifest["target"].items() if keys
    ]
    return "\n".join([*tables, *(_table("[[shader]]", keys) for keys in manifest["shader"])])


def _comment(note: str) -> str:
    line = re.sub(r"[\x00-\x1f\x7f]", " ", note.partition("\n")[0])[:200]
    return f"# {line}\n" if line else ""


def _patterns(sources: list[str], files: list[str]) -> list[str]:
    left, patterns = set(sources), []
    caught: dict[str, set[str]] = {}
    for source in sources:
        if source not in left:
            continue
        tail, folder = _TAIL.search(source), posixpath.dirname(source)
        choices = [f"**/*{tail[1]}", posixpath.join(folder, f"*{tail[1]}")] if tail else []
        for pattern in choices if "[" not in folder else choices[:1]:
            if pattern not in caught:
                caught[pattern] = {path for path in files if _catches(pattern, path)}
            if len(caught[pattern]) > 1 and caught[pattern] <= left:
                patterns.append(pattern)
                left -= caught[pattern]
                break
        else:
            patterns.append(source)
            left.remove(source)
    return patterns


def _catches(pattern: str, path: str) -> bool:
    (folder, name), (where, wanted) = posixpath.split(path), posixpath.split(pattern)
    return where in ("**", folder) and fnmatch.fnmatchcase(name.casefold(), wanted.casefold())


def _table(title: str, keys: dict[str, Any]) -> str:
    return "\n".join([title, *(f"{key} = {_value(value)}" for key, value in keys.items()), ""])


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    if not isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)  # JSON's strings are TOML's too
    items = [_value(item) for item in value]
    if len(text := f"[{', '.join(items)}]") <= 80:
        return text
    # A flag's values stay on its line.
    flags = items[0].startswith('"-')
    lines = (" " * (flags and item[1] != "-") or "\n  " for item in items)
    return "[" + ",".join(gap + item for gap, item in zip(lines, items, strict=True)) + "\n]"
