#include "colour.hlsli"

StructuredBuffer<float4> Pixels : register(t0);
RWStructuredBuffer<float> Averages : register(u0);  // one a group

groupshared float sums[64];

[numthreads(64, 1, 1)]
void main(uint pixel : SV_DispatchThreadID, uint lane : SV_GroupIndex, uint group : SV_GroupID) {
  sums[lane] = luminance(Pixels[pixel].rgb);
  for (uint stride = 32; stride > 0; stride /= 2) {
    GroupMemoryBarrierWithGroupSync();
    if (lane < stride) sums[lane] += sums[lane + stride];
  }
  if (lane == 0) Averages[group] = sums[0] / 64;
}
