"""Explains DXC's failures on groupshared payloads, which name no cause and often no line."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from shaderbuild.api import Diagnostic, Request
from shaderbuild.text import decode
from shaderbuild_backend_dxil.module import Module
from shaderbuild_backend_dxil.types import NAME, Type, parse_type, unquote
from shaderbuild_frontend_hlsl import includes, messages

_AMBIGUOUS = "TGSM pointers must originate"
_FROM_COPIES = re.compile(r"Vector type .* is not allowed|cast<X>\(\) argument|I8 can only be used")
_CAST = re.compile(rf"%({NAME}) = bitcast (.*?)(?: addrspace\(3\))?\* [%@].* to i8")
_COPY = re.compile(rf"@llvm\.memcpy\.(\w+\.\w+)\.i\d+\(.*?\* %({NAME}).*!dbg !(\d+)")
_ASSIGNMENT = re.compile(r"\s*(?:(\w+)\s+)?([\w.\[\]]+)\s*=\s*([\w.\[\]]+)\s*")
_FIELD = re.compile(r'(\w+): !?("[^"]*"|\w+)')
_MOST_MEMBERS = 16


def explained(request: Request, args: Sequence[str], found: list[Diagnostic]) -> list[Diagnostic]:
    found = [_merged_pointers(each) if _AMBIGUOUS in each.message else each for each in found]
    cryptic = [each for each in found if _FROM_COPIES.search(each.message)]
    if not cryptic or not args[args.index("-T") + 1].startswith("as_"):
        return found
    # Before optimisation, a struct's copy is still one instruction with a line.
    early = includes.Source(request).run([*args, "-fcgl", "-Zi"])
    if not early.ok:
        return found
    module = Module(includes.compiler(request).disassemble(early.data))
    copies = list(dict.fromkeys(_copies(request, module, cryptic[0].message.split("\n")[0])))
    return [each for each in found if each not in cryptic] + copies if copies else found


def _merged_pointers(item: Diagnostic) -> Diagnostic:
    said = item.message.split("\n")[0]
    if re.search(r"= (phi|select) ", item.message):
        cause = (
            "the optimiser merged groupshared accesses on several paths into one pointer, "
            "which DXIL forbids"
        )
        fix = (
            "read the element into a local, change the local, and store it in one place; "
            'or add "-opt-disable", "gvn" to `args`'
        )
    else:
        cause = "DXC reaches this groupshared element in several steps, which its validator rejects"
        fix = "compile with optimisation, or with a newer DXC"
    return replace(item, message=f"{cause}\nDXC says: {said}", help=fix)


def _copies(request: Request, module: Module, said: str) -> Iterator[Diagnostic]:
    for function in module.functions.values():
        casts = dict(_CAST.findall(function.body))
        for spaces, pointer, debug in _COPY.findall(function.body):
            if "p3" not in spaces or pointer not in casts:
                continue
            type, location = parse_type(casts[pointer]), _fields(module, debug)
            if not (paths := list(_members(module, type))) or "line" not in location:
                continue
            file = _fields(module, _fields(module, location["scope"])["file"])["filename"]
            path, line = messages.real_path(request, unquote(file)), int(location["line"])
            text = "".join(decode(request.files.read(path) or b"").splitlines()[line - 1 : line])
            column = int(location.get("column", 1))
            message = (
                "a whole struct is copied to or from groupshared memory, which DXC cannot do for "
                f"part of a payload\nDXC says: {said}"
            )
            fix = _rewrite(text, column, paths)
            yield Diagnostic("compile-error", "error", message, path, line, column, fix)


def _fields(module: Module, node: str) -> dict[str, str]:
    return dict(_FIELD.findall(module.raw_metadata.get(node, "")))


def _members(module: Module, type: Type, depth: int = 0) -> Iterator[tuple[str, str]]:
    """For each member that is no struct, the loops that reach it and its path."""
    if type.kind == "array" and (inner := list(_members(module, type.element, depth + 1))):
        loop = f"for (uint i{depth} = 0; i{depth} < {type.count}; ++i{depth}) "
        yield from ((loop + loops, f"[i{depth}]{path}") for loops, path in inner)
    elif type.name.startswith("struct."):
        names = _member_names(module, re.split(r"\.|::", type.name)[-1])
        for name, field in zip(names, module.fields(type), strict=False):
            inner = list(_members(module, field, depth)) or [("", "")]
            yield from ((loops, f".{name}{path}") for loops, path in inner)


def _member_names(module: Module, struct: str) -> list[str]:
    for node, text in module.raw_metadata.items():
        if f'DW_TAG_structure_type, name: "{struct}"' in text:
            listed = module.raw_metadata.get(_fields(module, node).get("elements", ""), "")
            members = (_fields(module, each) for each in re.findall(r"!(\d+)", listed))
            return [unquote(m["name"]) for m in members if m.get("tag") == "DW_TAG_member"]
    return []


def _rewrite(line: str, column: int, members: Sequence[tuple[str, str]]) -> str:
    """`column` is within the statement."""
    before, after = line[: column - 1], line[column - 1 :]
    statement = re.split(r"[;{})]", before)[-1] + after.partition(";")[0]
    if not (found := _ASSIGNMENT.fullmatch(statement)) or len(members) > _MOST_MEMBERS:
        return (
            f"copy each member by itself, such as `{members[0][1]}`; give a function an index "
            "into the payload, and not part of it"
        )
    type, target, source = found.groups()
    copies = [f"{loops}{target}{path} = {source}{path};" for loops, path in members]
    declaration = f"{type} {target}; " if type and type != "else" else ""
    return f"copy each member by itself: `{declaration}{' '.join(copies)}`"
