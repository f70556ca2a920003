"""The DXIL target: signed containers, root signatures and PDBs."""

from collections.abc import Iterable

from shaderbuild.api import Option, Shader, Stage, Target
from shaderbuild.hooks import hook
from shaderbuild.project import Project
from shaderbuild_frontend_hlsl import pipeline


@hook
def shaderbuild_targets() -> Iterable[Target]:
    return [Target("dxil", "dxil", default=True)]


@hook
def shaderbuild_options() -> Iterable[Option]:
    return (
        Option("root_signature", str, "", "The macro that holds the root signature"),
        Option("pdb", bool | str, False, "Write a .pdb beside the binary, or into this folder"),
    )


@hook
def shaderbuild_codes() -> Iterable[str]:
    return ["root-signature"]


@hook
def shaderbuild_stages(project: Project, shader: Shader) -> Iterable[Stage]:
    if shader.target != "dxil" or not pipeline.is_hlsl(shader):
        return ()
    options, args = shader.options, []
    if options["root_signature"]:
        args += ["-rootsig-define", options["root_signature"]]
    if options["debug_info"] or options["pdb"]:
        args += ["-Zi", "-Qembed_debug"] if options["debug_info"] else ["-Zi"]
    if options["strip"]:
        args.append("-Qstrip_reflect")
    if options["pdb"] and options["pdb"] is not True:
        args += ["-Fd", project.path(options["pdb"], f"{shader.place}: `pdb`") + "/"]
        # The hash names the PDB. One of the code alone gives variants with equal code one name.
        args += [] if {"-Zsb", "/Zsb"} & {*options["args"]} else ["-Zss"]
    needs = ("path",) if options["pdb"] is True else ()
    backend, refusal = "shaderbuild_backend_dxil.compile", ("refusal",)
    return [
        *pipeline.stages(project, shader, backend, args, needs, refusal),
        # Reflection can name the resources, where DXC gives only their registers.
        Stage("root-signature", f"{backend}:refuse", refusal, after=("reflect",)),
    ]
