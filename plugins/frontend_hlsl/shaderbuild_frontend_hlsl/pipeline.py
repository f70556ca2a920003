"""The stages that take HLSL to a binary. A backend adds its flags and its last touches."""

import os
import re
from collections.abc import Sequence

from shaderbuild.api import Shader, Stage
from shaderbuild.errors import UsageError
from shaderbuild.project import Project
from shaderbuild.variants import STAGES
from shaderbuild_frontend_hlsl import flags, locate

_PACKAGE = "shaderbuild_frontend_hlsl"


def compiler(project: Project) -> locate.Compiler:
    if "dxc" not in project.memo:
        project.environment.update(locate.ENVIRONMENT)
        chosen = project.options["dxc"]
        path = project.files.full(project.path(chosen, "`dxc`")) if chosen else ""
        wanted = project.options["dxc_version"]
        dxc = locate.find_dxc(path, project.files.exists, wanted)
        if wanted:
            from shaderbuild_frontend_hlsl import version

            version.require(dxc, project.files.digest(dxc.path), wanted)
        project.memo["dxc"] = dxc
    found: locate.Compiler = project.memo["dxc"]
    return found


def tools(project: Project) -> tuple[str, ...]:
    """DXC first, then the validator beside it, which DXC loads by itself."""
    path = compiler(project).path
    signer = os.path.join(os.path.dirname(path), locate.SIGNER)
    return (path, signer) if project.files.exists(signer) else (path,)


def is_hlsl(shader: Shader) -> bool:
    return bool(shader.options["language"] == "hlsl")


def stages(
    project: Project,
    shader: Shader,
    backend: str,
    target_args: Sequence[str],
    needs: tuple[str, ...] = (),
    extras: tuple[str, ...] = (),
) -> list[Stage]:
    """`backend` is a module with the stage functions `sliced` and `original`.

    `needs` is what `original` needs beyond the source and the defines, and `extras` are the
    backend's own products.
    """
    options, used = shader.options, tools(project)
    flags.check(options["args"], shader.place)
    model = _shader_model(shader)
    entry = [] if shader.stage == "library" else ["-E", shader.entry]
    profile = ["-T", f"{STAGES[shader.stage]}_{model}", *entry]
    args = [*target_args, *options["args"]]
    folders = [
        project.path(path, f"{shader.place}: `include_dirs`") for path in options["include_dirs"]
    ]
    includes = [word for folder in folders for word in ("-I", folder)]
    guard = options["guard_wave_loops"]
    makes = ("binary", "unstripped", "pdb", *extras)
    original = Stage(
        f"{shader.target}-original",
        f"{backend}:original",
        needs=("source", "defines", *needs),
        makes=makes,
        params={"args": [*profile, *includes, *args], "guard": guard},
        tools=used,
        compiles=True,
    )
    sorted_args = flags.sort(*args)
    # Before 6.3 a library exports every function.
    exports_all = shader.stage == "library" and model in ("6_1", "6_2", "6_x")
    if exports_all or shader.stage == "rootsig" or not (options["slice"] and sorted_args.sliceable):
        return [original]
    macro = sorted_args.root_signature
    late = [*profile, *sorted_args.compile, *(("-rootsig-define", macro) if macro else ())]
    chain = [
        Stage(
            "slice",
            f"{_PACKAGE}.slicer:run",
            needs=("source", "defines"),
            makes=("slice", "origins", "preprocessor_warnings"),
            params={
                "args": [*profile[:2], *includes, *sorted_args.preprocess, *sorted_args.parse],
                "check": ["-T", f"{'cs' if entry else 'lib'}_{model}", *sorted_args.parse],
                "entry": shader.entry if entry else None,
                "root_signature": macro,
            },
            tools=used,
        ),
        Stage(
            shader.target,
            f"{backend}:sliced",
            # A library's initialisers are named after its file.
            needs=("slice",) if entry else ("slice", "source"),
            makes=(*makes, "slice_binary", "warnings"),
            params={"args": late, "guard": guard},
            tools=used,
            compiles=True,
        ),
        original,
        Stage("place-warnings", f"{_PACKAGE}.positions:in_slice", ("warnings", "slice", "origins")),
        Stage("place-notes", f"{_PACKAGE}.positions:in_files", ("preprocessor_warnings",)),
    ]
    if options["verify"]:
        needed = ("source", "defines", "slice_binary")
        chain.append(
            Stage(
                "reference", f"{backend}:reference", needed, ("reference",), original.params, used
            )
        )
    return chain


def _shader_model(shader: Shader) -> str:
    if shader.stage == "rootsig":
        return "1_1"
    if shader.options["shader_model"] == 6.1:
        raise UsageError(f'{shader.place}: to TOML 6.10 is 6.1: put `shader_model` in "quotes"')
    model = str(shader.options["shader_model"])
    if not re.fullmatch(r"6[._](\d+|x)", model):
        raise UsageError(
            f'{shader.place}: `shader_model` is {model}, but DXC builds "6.0" and later: raise it'
        )
    return model.replace(".", "_")
