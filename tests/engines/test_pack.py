"""Packs, through the C reader under AddressSanitizer."""

import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from engines.formats import SOURCES, STRICT
from harness import Project

READER = Path(__file__).with_name("read_pack.c")
NOT_FOUND, NOT_A_PACK, OTHER_VERSION = 11, 12, 13
MANIFEST = """
    [project]
    pack = "all.pack"
    pack_alignment = 256

    [[shader]]
    source = "post/tint_ps.hlsl"
    stage = "ps"
    variants = [{ A = 0, A1 = 0 }, { A = 1, A1 = 0 }, { A = 10, A1 = 0 }, { A = 1, A1 = 0, B = "é" }]

    [[shader]]
    source = "flat_ps.hlsl"
    stage = "ps"
    reflect = false
    """


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    home = tmp_path_factory.mktemp("pack")
    project = Project(home / "project", home / "cache")
    project.write(SOURCES | {"shaderbuild.toml": MANIFEST}).build()
    flags = [*STRICT, "-I", project.run("sdk").stdout.strip()]
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(
        ["gcc", "-std=c99", *flags, *sanitizers, READER, "-o", home / "read"], check=True
    )

    def read(*words, file=project.out / "all.pack"):
        return subprocess.run([home / "read", file, *words], capture_output=True)

    data = project.outputs()["all.pack"]
    return SimpleNamespace(project=project, read=read, flags=flags, data=data)


def test_every_shader_is_found_aligned_and_with_its_reflection(built):
    files, index = built.project.outputs(), built.project.index()
    assert len(index) == 10
    for entry in index:
        defines = [word for pair in reversed(entry["defines"].items()) for word in pair]
        found = built.read(entry["source"], "main", entry["target"], *defines)
        head, reflection, binary = found.stdout.split(b"\n", 2)
        assert head.split()[0] == b"pixel"
        assert int(head.split()[1]) % 256 == 0
        assert reflection == (
            b"" if entry["source"] == "flat_ps.hlsl" else files[entry["reflection"]]
        )
        assert binary == files[entry["path"]]


def test_equal_binaries_are_stored_once(built):
    plain = built.project.binary(target="spirv", defines={"A": "1", "A1": "0"})
    assert plain == built.project.binary(target="spirv", defines={"A": "1", "A1": "0", "B": "é"})
    assert built.data.count(plain) == 1


@pytest.mark.parametrize(
    "defines", ["", "A 1", "A 2 A1 0", "A 1 A1 0 C 1", "A 1 A 1", "A 1 A1 0 A 1"]
)
def test_only_the_exact_defines_match(built, defines):
    assert built.read("post/tint_ps.hlsl", "main", "dxil", *defines.split()).returncode == NOT_FOUND


def test_the_header_is_as_documented(built):
    assert struct.unpack_from("<4sIQII", built.data) == (b"SBPK", 1, len(built.data), 10, 256)


def test_damage_is_never_read_past(built):
    done = built.read()
    assert (done.stdout, done.stderr) == (b"10 whole, 0 when cut", b"")


def test_other_files_and_versions_are_refused(built, tmp_path):
    for start, status in ((b"NVSP", NOT_A_PACK), (b"SBPK\2", OTHER_VERSION)):
        (tmp_path / "other").write_bytes(start + built.data[len(start) :])
        assert built.read(file=tmp_path / "other").returncode == status


def test_the_reader_is_also_cpp(built):
    subprocess.run(["g++", "-xc++", "-fsyntax-only", *built.flags, READER], check=True)
