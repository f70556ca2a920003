"""Which declarations differ between two slices."""

from collections.abc import Iterator

from shaderbuild_frontend_hlsl.slicing import idle
from shaderbuild_frontend_hlsl.slicing.declarations import Kind
from shaderbuild_frontend_hlsl.slicing.unit import Unit

_MOST_SHOWN = 12


def describe(old: str, new: str) -> Iterator[str]:
    before, now = _texts(old), _texts(new)
    differing = [name for name in now | before if before.get(name) != now.get(name)]
    # What was edited matters more than what came or went with it.
    differing.sort(key=lambda name: name not in before or name not in now)
    for name in differing[:_MOST_SHOWN]:
        if name in before and name in now:
            yield f"{name} changed"
        else:
            yield f"{name} is {'now' if name in now else 'no longer'} used"
    if len(differing) > _MOST_SHOWN:
        yield f"and {len(differing) - _MOST_SHOWN} more declarations"
    if not differing:
        yield "declarations changed order"


def _texts(text: str) -> dict[str, str]:
    code, _, macro = text.partition("\n#define ")
    texts = {"the root signature": macro} if macro else {}
    for each in Unit(f'#line 1 ""\n{code}').declarations:
        for piece in each.pieces:
            if each.kind == Kind.CONTEXT or not each.names:
                name = f"`{piece.text.strip()[:40]}`"
            elif each.constant and idle.is_blanked(piece.text):
                name = "the set of constants that DXC computes though nothing reads them"
            else:
                path = "::".join(filter(None, (each.names[0], piece.name)))
                name = f"{'method' if piece.name else each.kind.name.lower()} `{path}`"
            texts[name] = texts.get(name, "") + piece.text
    return texts
