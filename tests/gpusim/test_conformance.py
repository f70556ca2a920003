"""The runner, on tests of our own in the suite's format."""

import subprocess
import sys

TEST = """\
#--- source.hlsl
StructuredBuffer<float> In : register(t0);
RWStructuredBuffer<float> Out : register(u1);
[numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) { Out[i] = In[i] * 2; }
//--- pipeline.yaml
---
Shaders: [{ Stage: Compute, Entry: main }]
Buffers:
  - { Name: Given, Format: Float32, Data: [0x1.8p0, nan] }
  - { Name: Found, Format: Float32, FillSize: 8 }
  - { Name: Wanted, Format: Float32, Data: [EXPECTED, nan] }
Results:
  - { Result: Doubles, Rule: BufferFloatULP, ULPT: 1, Actual: Found, Expected: Wanted }
DescriptorSets:
  - Resources:
    - Name: Given
      Kind: StructuredBuffer
      DirectXBinding: { Register: 0, Space: 0 }
      VulkanBinding: { Binding: 0 }
    - Name: Found
      Kind: RWStructuredBuffer
      DirectXBinding: { Register: 1, Space: 0 }
      VulkanBinding: { Binding: 1 }
...
#--- end
# RUN: %dxc_target -T cs_6_0 -Fo %t.o %t/source.hlsl
# RUN: %offloader %t/pipeline.yaml %t.o
"""


def test_passes_are_counted_and_misses_classed(tmp_path):
    (tmp_path / "near.test").write_text(TEST.replace("EXPECTED", "3.0000002"))
    (tmp_path / "far.test").write_text(
        TEST.replace("EXPECTED", "3.0000005") + "# XFAIL: DXC && Vulkan"
    )
    (tmp_path / "broken.test").write_text(TEST.replace("* 2", "* absent"))
    command = [sys.executable, "-m", "shaderbuild_gpusim.conformance", str(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "far.test [dxil] ours: wrong: Doubles" in done.stdout
    assert done.stdout.endswith(
        "dxil: 1 of 2 pass; misses: 1 ours, 0 compiler, 0 unsupported\n"
        "spirv: 1 of 2 pass; misses: 0 ours, 1 compiler, 0 unsupported\n"
    )
