"""The ShaderMake drop-in, and converting its configs."""

import json
import os
import subprocess
import sys

import pytest

from engines.formats import COLLIDING, SOURCES, array_in, blob_entries
from shaderbuild_frontend_hlsl import locate
from shaderbuild_shadermake import config, names

CONFIG = "post/tint_ps.hlsl -T ps -D A1={0,1} -D A={0,1}\nflat_ps.hlsl -T ps\n"
KEYS = ["A=0 A1=0", "A=1 A1=0", "A=0 A1=1", "A=1 A1=1"]


def tree(project, text=CONFIG):
    return project.write(SOURCES | {"s.cfg": text})


def make(project, flags="-p SPIRV -B", status=0):
    words = ("shadermake", "-c", "s.cfg", "-o", "build", "--json", *flags.split())
    return json.loads(project.run(*words, status=status).stdout)


def visible(project):
    return {name: data for name, data in project.outputs().items() if name[0] != "."}


@pytest.fixture(scope="module")
def suffix(tmp_path_factory):
    """From this system's own std::hash."""
    program = tmp_path_factory.mktemp("hash") / "hash"
    source = """#include <string_view>
        #include <cstdio>
        int main(int, char **v) { auto h = std::hash<std::string_view>()(v[1]);
                                  printf("_%08X", unsigned(h ^ h >> 32)); }"""
    subprocess.run(
        ["g++", "-std=c++17", "-xc++", "-", "-o", program], input=source.encode(), check=True
    )
    return lambda key: subprocess.check_output([program, key], text=True)


def test_every_format_has_shadermakes_names(project, suffix, tmp_path):
    make(tree(project), "-p DXIL -b --header -B -H")
    hashed = [f"post/tint_ps{suffix(' '.join(sorted(key.split())))}" for key in KEYS]
    stems, files = ["flat_ps", "post/tint_ps", *hashed], visible(project)
    assert files.keys() == {stem + ending for stem in stems for ending in (".dxil", ".dxil.h")}
    binaries = [files[f"{stem}.dxil"] for stem in hashed]
    assert blob_entries(files["post/tint_ps.dxil"]) == list(zip(KEYS, binaries, strict=True))
    assert files["flat_ps.dxil"].startswith(b"DXBC")
    assert files["flat_ps.dxil.h"].startswith(b"// {}\nconst uint8_t g_flat_ps_dxil[] = {\n    68,")
    assert files[f"{hashed[1]}.dxil.h"].startswith(b"// {A=1 A1=0}\n")
    for stem in stems[:3]:
        symbol = f"g_{stem.removeprefix('post/')}_dxil"
        assert array_in(project.out / f"{stem}.dxil.h", symbol, tmp_path) == files[f"{stem}.dxil"]


def test_microsofts_hash_is_fnv1a():
    assert names.fnv1a(b"foobar") == 0x85944171F73967E8  # from the FNV specification


def test_line_options_name_the_outputs(project):
    lines = """
        ../two.hlsl -T ps -E {main,other}
        ../two.hlsl --profile=ps --entryPoint other -o moved -s _x
        tint.ps.hlsl -T ps -DA=1 -D A1
    """
    two = "".join(f"float4 {name}() : SV_Target {{ return 1; }}\n" for name in ("main", "other"))
    tree(project, lines).write({"two.hlsl": two, "post/tint.ps.hlsl": SOURCES["post/tint_ps.hlsl"]})
    make(project, "-p SPIRV -B --sourceDir post --outputExt .bin")
    files = visible(project)
    assert files.keys() == {"two.bin", "two_other.bin", "moved/two_other_x.bin", "tint.ps.bin"}
    assert [key for key, _ in blob_entries(files["tint.ps.bin"])] == ["A=1 A1=1"]


def test_flags_reach_the_compiler_as_shadermake_passes_them(project):
    source = """
        Texture2D<float4> near : register(t1, space7);
        cbuffer Far : register(b2, space8) { float2x3 m; };
        float4 main() : SV_Target { return near[uint2(LINE, BOTH)] * m[1][0] * float16_t(OWN) * F(X); }
    """
    line = 'a.hlsl -T ps -O0 -m 6_2 -D LINE=1 -D BOTH=2 --compilerOptionsSPIRV "-D OWN=5 -Zpr"'
    project.write({"a.hlsl": source, "s.cfg": line})
    make(project, "-p SPIRV -B -D BOTH=3 -D F(x)=x -X -DX=7 --tRegShift 40 --vulkanVersion 1.1")
    flags = "-T ps_6_2 -Od -enable-16bit-types -D LINE=1 -D BOTH=3 -D OWN=5 -D F(x)=x -DX=7 -Zpr"
    flags += " -spirv -fspv-target-env=vulkan1.1 -fvk-t-shift 40 7 -fvk-b-shift 300 7"
    expected = project.dxc("a.hlsl", *flags.split()).data
    assert blob_entries(visible(project)["a.spirv"]) == [("BOTH=2 LINE=1", expected)]


def test_a_switch_may_be_taken_back_or_given_a_value(project):
    make(tree(project, "flat_ps.hlsl -T ps"), "-p SPIRV --header --binary=1 --no-header --no-WX")
    assert [*visible(project)] == ["flat_ps.spirv"]


def test_a_pdb_is_named_as_the_binary_says(project):
    make(tree(project, "post/tint_ps.hlsl -T ps"), "-p DXIL -b --PDB -D A -D A1")
    files = visible(project)
    binary = files.pop("post/tint_ps.dxil")
    ((path, pdb),) = files.items()
    assert path.startswith("post/PDB/") and os.path.basename(path).encode() in binary
    assert pdb.startswith(b"Microsoft C/C++ MSF")


def test_permutations_with_equal_code_keep_a_pdb_each(project):
    make(tree(project, "flat_ps.hlsl -T ps -D IDLE={0,1}"), "-p DXIL -B --PDB")
    assert len([name for name in visible(project) if name.endswith(".pdb")]) == 2


def test_platforms_share_a_folder_and_each_removes_its_own_orphans(project):
    tree(project).write({"build/mine.txt": "kept"})
    make(project, "-p DXIL -H --flatten")
    make(project, "-p SPIRV -H --flatten")
    project.edit("s.cfg", "flat_ps.hlsl -T ps", "")
    make(project, "-p DXIL -H --flatten")
    left = {"mine.txt", "tint_ps.dxil.h", "tint_ps.spirv.h", "flat_ps.spirv.h"}
    assert visible(project).keys() == left


def test_it_is_never_stale_where_shadermake_is(project):
    source = '\ufeff#define NAME "post/tint.hlsli"\r\n#  include NAME\r\n'
    source += "#ifdef __cplusplus\r\n#include <vector>\r\n#endif\r\n"
    source += "float4 main() : SV_Target { return tint() * K; }"
    tree(project, "a.hlsl -T ps").write({"a.hlsl": source.encode()})
    changed = [make(project, f"-p SPIRV -B {flags}")["changed"] for flags in ("-DK=1", "-DK=1")]
    changed += [
        make(project, f"-p SPIRV -B {flags}")["changed"] for flags in ("-DK=2 -O0", "-DK=1")
    ]
    header = project.root / "post/tint.hlsli"
    old = header.stat()
    project.edit("post/tint.hlsli", "0.5", "0.7")
    os.utime(header, ns=(old.st_atime_ns, old.st_mtime_ns))
    changed.append(make(project, "-p SPIRV -B -DK=1")["changed"])
    project.edit("s.cfg", "-T ps", "-T ps -s _new")
    changed.append(make(project, "-p SPIRV -B -DK=1")["changed"])
    assert changed == [["a.spirv"], [], ["a.spirv"], ["a.spirv"], ["a.spirv"], ["a_new.spirv"]]


def test_an_include_folder_that_is_a_link_is_followed_anew(project):
    source = "#include <k.h>\nfloat4 main() : SV_Target { return K; }"
    tree(project, "a.hlsl -T ps").write({"a.hlsl": source})
    for version in "12":
        project.write({f"sdk{version}/k.h": f"#define K {version}"})
        (project.root / "new").symlink_to(f"sdk{version}")
        os.replace(project.root / "new", project.root / "sdk")
        assert make(project, "-p SPIRV -b -I sdk")["changed"] == ["a.spirv"]


def test_a_missing_source_fails_alone_and_leaves_its_blob_whole(project):
    lines = "a/x.hlsl -T ps -D K=1\nb/x.hlsl -T ps -D K=2\nflat_ps.hlsl -T ps"
    source, flags = SOURCES["flat_ps.hlsl"], "-p SPIRV -B --flatten --continue"
    tree(project, lines).write({"a/x.hlsl": source})
    (found,) = make(project, flags, status=1)["diagnostics"]
    assert (found["file"], found["message"]) == ("b/x.hlsl", "there is no such source file")
    assert visible(project).keys() == {"flat_ps.spirv"}
    make(project.write({"b/x.hlsl": source}), flags)
    (project.root / "b/x.hlsl").unlink()
    make(project, flags, status=1)
    assert list(dict(blob_entries(visible(project)["x.spirv"]))) == ["K=1", "K=2"]


def test_our_checks_only_warn(project):
    project.write({"a.hlsl": COLLIDING, "s.cfg": "a.hlsl -T ps"})
    (found,) = make(project, "-p SPIRV -b --noRegShifts")["diagnostics"]
    assert (found["code"], found["severity"]) == ("binding-collision", "warning")
    assert visible(project).keys() == {"a.spirv"}


def test_the_library_beside_the_compiler_is_used(project):
    project.env.pop("SHADERBUILD_DXC", None)
    tree(project, "flat_ps.hlsl -T ps").write({"sdk/bin/dxc": ""})
    words = "shadermake -c s.cfg -o build -p DXIL -b --compiler sdk/bin/dxc".split()
    assert f"no {locate.LIBRARY} beside sdk/bin/dxc" in project.run(*words).stderr
    project.write({f"sdk/lib/{locate.LIBRARY}": "no library"})
    assert f"lib{os.sep}{locate.LIBRARY}" in project.run(*words, status=1).stderr


def test_it_is_also_a_program_of_its_own(project):
    program = os.path.join(os.path.dirname(sys.executable), "shaderbuild-shadermake")
    assert "--binaryBlob" in subprocess.check_output(
        [program, "--help"], env=project.env, text=True
    )


@pytest.mark.parametrize(
    ("flags", "text", "message"),
    [
        ("-p DXBC -b", CONFIG, "--platform DXBC is not supported"),
        ("-p DXIL -b --slang", CONFIG, "--slang is not supported"),
        ("-p DXIL -b --shiny", CONFIG, "--shiny not recognized"),
        ("-p DXIL -b", "// first\nflat_ps.hlsl -T px", "s.cfg:2 (flat_ps.hlsl): unknown `stage`"),
        ("-p DXIL -b", "flat_ps.hlsl -T {ps,vs}", "have one output name, flat_ps.dxil"),
        ("-p DXIL -b", "a -T ps" + " -D X={0,1}" * 40, "s.cfg:1: this passes the limit"),
    ],
)
def test_refusals_name_their_cause(project, flags, text, message):
    assert message in make(tree(project, text), flags, status=2)["diagnostics"][0]["message"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_reads_as_windows_saves_it(project, encoding):
    text = "// é\r\n" + CONFIG.replace("/", "\\").replace("\n", " \r\n").replace(" ", "\t")
    make(tree(project, text.encode(encoding)))
    assert [key for key, _ in blob_entries(visible(project)["post/tint_ps.spirv"])] == KEYS


def test_conditions_nest():
    lines = "#ifdef A|a|#if 0|b|#else|c|#endif|#else|#if 1|d|#else|e|#endif|#endif|// f".split("|")
    text = "\n".join(line + " -T ps" * line.isalpha() for line in lines)
    assert [each.source for each in config.read(text, "", ["A"])] == ["a", "c"]
    assert [each.source for each in config.read(text, "", ["B"])] == ["d"]


@pytest.mark.parametrize(
    "line",
    ["a -T ps -D A={0,1", "a -E f", "a -T ps b", 'a -T "ps', "#endif", "#if A", "a -T", "{}"],
)
def test_a_bad_line_is_named(line):
    with pytest.raises(config.UsageError, match=r"^s\.cfg:2: "):
        config.read(f"// first\n{line}", "s.cfg", [])


def test_init_converts_a_config_that_it_finds(project):
    tree(project).write({"setup.cfg": "[metadata]\nname = other"}).run("init")
    project.build()
    assert [key for key, _ in blob_entries(project.outputs()["dxil/post/tint_ps.dxil"])] == KEYS
    assert project.outputs()["spirv/flat_ps.spirv"][:4] == b"\x03\x02\x23\x07"


def test_init_tries_what_it_has_converted(project):
    project.write({"a.hlsl": "float4 main() : SV_Target { return K; }", "s.cfg": "a.hlsl -T ps"})
    assert "undeclared identifier 'K'" in project.run("init", status=1).stderr
    project.run("init", "--force", "--shadermake=-p SPIRV -D K=1")
    assert not project.out.exists()
    assert (project.build().compiled, project.artifact()["path"]) == (0, "spirv/a.spirv")


def test_a_converted_manifest_writes_what_the_drop_in_does(project):
    lines = (
        '#ifdef VK\npost/tint_ps.hlsl -T ps -O1 -D {A=0,A=1,"A=(1 + 1)"} -D {A1=2,B=1}\n#endif\n'
    )
    tree(project, lines + "flat_ps.hlsl -T ps -m 6_0")
    runs = {"dxil": "-p DXIL -H", "spirv": "-p SPIRV -B -D VK -D A1=2 --outputExt .bin"}
    expected = {}
    for target, flags in runs.items():
        make(project, f"{flags} -o build/{target}")
        expected |= {name: data for name, data in project.outputs().items() if "/." not in name}
    twin = project.clean()
    twin.run("init", *(f"--shadermake=-c s.cfg {flags}" for flags in runs.values()))
    twin.build()
    assert len(expected) == 3
    assert expected == {n: d for n, d in twin.outputs().items() if n.startswith(tuple(runs))}


def test_a_blob_holds_values_that_differ_only_in_case(project):
    make(tree(project, "flat_ps.hlsl -T ps -D AXIS={x,X}"))
    assert list(dict(blob_entries(visible(project)["flat_ps.spirv"]))) == ["AXIS=x", "AXIS=X"]
