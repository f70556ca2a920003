import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflect.shaders import DX_LAYOUT, both_targets, case, reflection
from shaderbuild_reflect.header import write_header
from shaderbuild_reflect.model import Member, Reflection, Resource

COMPILERS = [["gcc", "-xc", "-std=c11"], ["g++", "-xc++", "-std=gnu++20"]]
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def check_syntax(text):
    for compiler in COMPILERS:
        command = [*compiler, *STRICT, "-fsyntax-only", "-"]
        done = subprocess.run(
            command, input=text + "\nint after;\n", text=True, capture_output=True
        )
        assert done.returncode == 0, done.stderr + text


@both_targets
def test_tucked_members_land_where_the_shader_reads_them(target):
    header = write_header(reflection(case("matrix_layout"), target, "cs_6_6", DX_LAYOUT), "skin")
    offsets = {"skew[1][1]": 20, "skew_last": 32, "tucked": 40, "pose[2][3]": 92}
    offsets |= {"weights": 96, "weights_last": 112, "last": 116}
    checks = [f"offsetof(skin_Bone, {field}) == {offset}" for field, offset in offsets.items()]
    checks += ["sizeof(skin_Bone) == 120", "skin_Dst_BINDING == 1", "skin_main_GROUP_SIZE_X == 1"]
    check_syntax(header + "".join(f'static_assert({check}, "");' for check in checks))


@pytest.mark.parametrize("flags", [(), (DX_LAYOUT,), ("-fvk-use-gl-layout",)])
def test_headers_of_both_targets_compile_together(flags):
    names = ("layouts", "kinds", "counter_array", "push_constant_range", "unbounded_array")
    text = "".join(
        write_header(
            reflection(case(name), target, "cs_6_6", "-enable-16bit-types", *flags),
            f"{target}/{name}",
        )
        for name in names
        for target in ("dxil", "spirv")
    )
    checks = [
        "spirv_counter_array_Bins_COUNTER_BINDING == 9",
        "spirv_counter_array_Bins_COUNT == 3",
        "spirv_push_constant_range_Push_OFFSET == 8",
        "sizeof(spirv_push_constant_range_Push) == 12",
        "dxil_unbounded_array_Atlas_UNBOUNDED",
        "offsetof(dxil_layouts_Constants, outer.pair[1].wide) == 16 + 80 + 72",
    ]
    check_syntax(text + "".join(f'static_assert({check}, "");' for check in checks))


def test_the_assertions_catch_a_struct_that_has_drifted():
    header = write_header(reflection(case("matrix_layout"), "dxil"), "skin")
    with pytest.raises(AssertionError, match="static assertion failed"):
        check_syntax(header.replace("float tucked[2]", "float tucked[3]"))


AWKWARD = [
    *"class int linux NULL uint8_t INT32_MAX offsetof pad_4".split(),
    *"a a_ a_2 _A __x 9 x x_a x_a_SET".split(),
    *["", '"; int y; //', "*/ #error", "??/", "a\\", "line\nbreak", "é", "\0", "{prefix}"],
]


def named(names):
    inner = tuple(Member(name, 8 * at, 4, "float32") for at, name in enumerate(names))
    size = 8 * len(names) - 4
    members = [
        Member(n, 512 * at, size, "struct", struct_name=n, members=inner)
        for at, n in enumerate(names)
    ]
    resources = [Resource(name, "constant_buffer", 0, 0, members=tuple(members)) for name in names]
    return Reflection("spirv", "1.5", "compute", (), tuple(resources))


def test_awkward_names_stay_identifiers_and_strings(tmp_path):
    check_syntax(write_header(named(AWKWARD), "x"))
    program = write_header(named(["".join(AWKWARD[-9:]).replace("\0", "")]), "*/ x")
    macro = next(line.split()[1] for line in program.splitlines() if "_NAME " in line)
    program += f"#include <stdio.h>\nint main(void) {{ fputs({macro}, stdout); }}"
    subprocess.run(
        [*COMPILERS[0], "-o", tmp_path / "show", "-"], input=program.encode(), check=True
    )
    shown = subprocess.run([tmp_path / "show"], capture_output=True).stdout.decode()
    assert shown.replace("\r", "") == "".join(AWKWARD[-9:]).replace("\0", "")


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(max_size=6) | st.sampled_from(AWKWARD), min_size=1, max_size=8), st.text())
def test_any_names_compile(names, prefix):
    check_syntax(write_header(named(names), prefix))
