"""Sorts compiler flags: which may be sliced under, and which only the preprocessor gets."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from shaderbuild.errors import UsageError

# Under any other flag, code that nothing reaches may matter: with -Od, -default-linkage,
# -fspv-preserve-bindings, -fspv-enable-maximal-reconvergence and -flegacy-resource-reservation it
# does.
_SAFE = re.compile(
    r"""O[123]|Zp[rc]|G(es|is|fa|fp)|W.+|Vd|Zsb|no-warnings|nologo|spirv|HV=?20(18|21)
    |enable-16bit-types|all[-_]resources[-_]bound|res[-_]may[-_]alias|f(no-)?finite-math-only
    |pack[-_](optimized|prefix[-_]stable)|(en|dis)able-payload-qualifiers
    |Qstrip_(reflect|debug|rootsignature|priv)
    |fspv-(target-env|extension|entrypoint-name)=.+|fspv-(reflect|use-vulkan-memory-model)
    |fvk-stage-io-order=.+
    |fvk-(use-(dx|gl|scalar)-layout|use-dx-position-w|invert-y|support-nonzero-base-instance)
    |fvk-allow-rwstructuredbuffer-arrays|fvk-[bstu]-shift|denorm|force[-_]rootsig[-_]ver
    |validator-version""",
    re.VERBOSE,
)
DEBUG = re.compile(r"[-/](Z[is]$|fspv-debug)")
_TAKE_ONE = re.compile(r"[DI]|HV|denorm|force[-_]rootsig[-_]ver|validator-version|rootsig-define")
_OURS = {
    r"T(\w\w_.*|lib_.*)?": "set `stage` and `shader_model`",
    r"E": "set `entry`",
    r"Fd.*": "set `pdb = true`",
    r"F([ceoh]|re|rs|sh).*|P|M[DF]?|ast-dump|fcgl": "outputs are named by `output`",
    r"spirv": "set `targets`",
}


class Flags(NamedTuple):
    preprocess: list[str]  # -D and -I: given again to preprocessed text, they would break it
    compile: list[str]
    parse: list[str]  # those of `compile` but the register shifts, which are slow to read
    root_signature: str  # the macro that -rootsig-define names
    sliceable: bool


def check(args: Sequence[str], place: str) -> None:
    """Refuse what we pass ourselves, or what only dxc.exe acts on."""
    for fault in filter(None, map(_fault, args)):
        raise UsageError(f"{place}: {fault}")


@functools.lru_cache(1024)
def _fault(arg: str) -> str | None:
    if re.fullmatch(r"[-/][\w-]+ .*", arg) and arg[1] not in "DI":
        words = ", ".join(f'"{word}"' for word in arg.split())
        return f"`args` takes one word an item: write {words}"
    if arg.startswith("@") or "\0" in arg:
        return f"`args` cannot hold {arg!r}: list the flags themselves"
    fixes = (fix for pattern, fix in _OURS.items() if re.fullmatch(f"[-/](?:{pattern})", arg))
    return next((f"remove `{arg}` from `args`: {fix}" for fix in fixes), None)


@functools.lru_cache(256)
def sort(*args: str) -> Flags:
    early: list[str] = []
    late: list[str] = []
    parse: list[str] = []
    root_signature, sliceable, index = "", True, 0
    while index < len(args):
        name = args[index][1:] if args[index].startswith(("-", "/")) else ""
        shift = re.fullmatch(r"fvk-.-shift", name)
        values = 2 if shift else int(bool(_TAKE_ONE.fullmatch(name)))
        words = args[index : index + 1 + values]
        index += 1 + values
        if len(words) <= values:
            late += words
            parse += words
            sliceable = False
        elif name[:1] in ("D", "I"):
            early += words
        elif name == "rootsig-define":
            root_signature = words[1]
        else:
            late += words
            parse += () if shift else words
            sliceable &= bool(_SAFE.fullmatch(name + words[1] if name == "HV" else name))
    return Flags(early, late, parse, root_signature, sliceable)
