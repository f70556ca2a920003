"""`shaderbuild report`, as headless Chromium draws it."""

import base64
import html
import io
import json
import os
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from harness import Project

MARKUP = "</script><b id=made>bold</b><!--"
FILES = {
    "shaderbuild.toml": """
        [project]
        severity.layout-mismatch = "warning"

        [target.spirv]
        shifts = { t = 0, s = 128, b = 256, u = 384 }

        [[shader]]
        source = "a_lit.hlsl"
        stage = "pixel"
        variants = { IDLE = [0, 1] }

        [[shader]]
        source = "[bc]*.hlsl"
        stage = "compute"
    """,
    "a_lit.hlsl": """
        struct Item { float3 a; float3 b; };
        StructuredBuffer<Item> Items : register(t3, space1);
        RWStructuredBuffer<float> Log : register(u2);
        float4 main() : SV_Target { Log[0] = 1; return float4(Items[0].a + Items[0].b, 1); }
    """,
    "broken.hlsl": f"""
        // {MARKUP}
        [numthreads(1, 1, 1)] void main() {{ nothing(); }}
    """,
    "checker.hlsl": """
        RWTexture2D<float> Board;
        [numthreads(2, 2, 1)] void main(uint2 id : SV_DispatchThreadID) { Board[id] = id.x ^ id.y; }
    """,
    "a.test.toml": f"""
        [[case]]
        name = "{MARKUP}"
        source = "checker.hlsl"
        bind.Board = {{ type = "float32", size = [2, 2], channels = 1 }}
        expect.Board = {{ data = [0, 1, 0, 0] }}
    """,
}


def drawn(page, home):
    """The document once its script has run, without the scripts."""
    command = "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    command += " --disable-background-networking --disable-component-update --dump-dom"
    command += " --virtual-time-budget=1000"
    as_root = ["--no-sandbox"] * (os.name == "posix" and os.geteuid() == 0)
    words = [*command.split(), *as_root, f"--user-data-dir={home / 'browser'}", page.as_uri()]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return re.sub(r"(?s)<script.*?</script>", "", done.stdout)


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</t[dh]>", "|", markup)))


def data_of(page):
    return json.loads(re.search(r'json">(.*?)</script>', page.read_text("utf-8"))[1])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    home = tmp_path_factory.mktemp("report")
    project = Project(home / "project", home / "cache").write(FILES)
    project.run("report", "--output", str(home / "page.html"), status=1)
    return project


@pytest.fixture(scope="module")
def dom(built):
    return drawn(built.root.parent / "page.html", built.root.parent)


def test_variants_have_their_sizes_and_duplicates(built, dom):
    wanted = {"source": "a_lit.hlsl", "defines": {"IDLE": "1"}}
    dxil, spirv = (len(built.binary(target=target, **wanted)) for target in ("dxil", "spirv"))
    text = text_of(dom)
    assert f"IDLE=1|{dxil:,} B same as IDLE=0|{spirv:,} B same as IDLE=0|" in text
    assert f"a_lit.hlsl pixel, 2 variants, {2 * (dxil + spirv):,} B, 2 duplicate binaries" in text
    assert "broken.hlsl compute, 1 variant, 0 B 2 failed" in text


def test_bindings_and_layouts_stand_side_by_side(dom):
    text = text_of(dom)
    assert "|t3, space 1, stride 24|set 1, binding 3, stride 32|" in text
    assert "|u2, space 0, stride 4|set 0, binding 386, stride 4|" in text
    marked = re.findall(r'<tr class="member differs">(.*?)</tr>', dom)
    assert [text_of(row) for row in marked] == ["b|12: float32x3|16: float32x3|"]


def test_a_finding_stands_beside_its_line(dom):
    assert "broken.hlsl:2: error[compile-error] use of undeclared identifier" in text_of(dom)
    assert re.search(r'class="here"> +2  \[numthreads\(1, 1, 1\)\] void main', dom)


def test_text_stays_text(dom):
    assert 'id="made"' not in dom
    assert f"1  // {MARKUP}" in text_of(dom)
    assert f"failed a.test.toml: {MARKUP}" in text_of(dom)


def test_pictures_mark_the_texel_that_differs(dom):
    found = re.findall(r'src="data:image/png;base64,([^"]*)" alt="([^"]*)"', dom)
    pictures = {alt: np.array(Image.open(io.BytesIO(base64.b64decode(png)))) for png, alt in found}
    assert pictures["spirv"][..., 0].tolist() == [[0, 255], [255, 0]]
    assert pictures["expected"][..., 0].tolist() == [[0, 255], [0, 0]]
    marked = pictures["dxil and expected: 1 differ"]
    assert (marked[..., 0] > marked[..., 1]).tolist() == [[False, False], [True, False]]


def test_the_timeline_has_the_stages_that_ran(dom):
    text = text_of(dom)
    assert "<canvas" in dom and "simulate 1 in " in text
    assert re.search(r"Artifacts: \d compiled, \d cached, 0 up to date, 2 failed", text)


def test_a_second_report_tells_the_cache_from_the_compiler(built, tmp_path):
    other = Project(tmp_path / "other", built.cache).copy(built.root)
    other.edit("checker.hlsl", "^", "&")
    for origins in (["cached", "failed", "compiled"], ["up to date", "failed", "up to date"]):
        other.run("report", "-o", str(page := tmp_path / "new" / "page.html"), status=1)
        assert [each["variants"][0][1][0][0] for each in data_of(page)["shaders"]] == origins


def test_a_long_list_is_drawn_a_page_at_a_time(project, tmp_path):
    manifest = f"""
        project.targets = ["spirv"]
        shader = [{{ source = "a.hlsl", stage = "pixel", variants.N = {list(range(250))} }}]
    """
    project.write(
        {"shaderbuild.toml": manifest, "a.hlsl": "float main() : SV_Target { return 1; }"}
    )
    project.run("report", "-o", "page.html")
    dom = drawn(project.root / "page.html", tmp_path)
    assert len(re.findall('<tr class="variant', dom)) == 100
    assert "Show more (150 left)" in dom and "249 duplicate binaries" in dom


def test_filtering_and_clicking(project, tmp_path):
    manifest = f"""
        project.targets = ["spirv"]
        [[shader]]
        source = "*.hlsl"
        stage = "pixel"
        [[shader]]
        source = "many/Lit.hlsl"
        stage = "pixel"
        variants.N = {list(range(120))}
    """
    plain = "float main() : SV_Target { return 1; }"
    lit = "#if N == 110\ncbuffer Rare { float x; };\n#else\n#define x 1\n#endif\n"
    project.write({"shaderbuild.toml": manifest, "many/Lit.hlsl": lit + plain.replace("1", "x")})
    project.write({f"a{n}.hlsl": plain for n in range(11)}).run("report", "-o", "page.html")
    user = """<script>
        const find = (selector) => document.querySelector(`#Shaders ${selector}`);
        find("input").value = "lIT";
        find("input").dispatchEvent(new Event("input"));
        find("details").addEventListener("toggle", () => {
          find("details button").click();
          find("table").rows[111].click();
        });
        find("summary").click();
    </script>"""
    page = project.root / "page.html"
    # The page's policy lets no script run but its own.
    page.write_text(re.sub("<meta http-equiv.*", "", page.read_text("utf-8")) + user, "utf-8")
    dom = drawn(page, tmp_path)
    assert dom.count("<details") == 1 and "Show more" not in dom
    assert len(re.findall('<tr class="variant', dom)) == 120
    assert re.findall(r'chosen"><td[^>]*>(.*?)<', dom) == ["N=110"]
    assert "Bindings and offsets of N=110|spirv|Rare " in text_of(dom)


def test_the_output_must_be_a_file(built):
    assert "is a folder" in built.run("report", "-o", ".", status=2).stderr


def test_a_case_that_never_ends_is_stopped(project):
    shader = """
        RWTexture2D<float> Board;
        [numthreads(1, 1, 1)] void main() { while (!Board[uint2(0, 0)]) Board[uint2(1, 0)] += 1; }
    """
    manifest = FILES["shaderbuild.toml"].partition("[[shader]]")[0]
    manifest += '[[shader]]\nsource = "checker.hlsl"\nstage = "compute"'
    case = FILES["a.test.toml"] + "max_steps = 4_000_000_000"
    project.write({"shaderbuild.toml": manifest, "checker.hlsl": shader, "a.test.toml": case})
    project.run("build", "--no-validate")
    project.edit("shaderbuild.toml", "[project]", "[project]\ntimeout = 0.5")
    said = project.run("report", "-o", "page.html", status=1).stderr
    assert "stage `simulate` ran for more than 0.5 s" in said and "help: raise `timeout`" in said
    (case,) = data_of(project.root / "page.html")["cases"]
    assert (case["status"], case["textures"]) == ("failed", [])
