#include "frame.hlsli"

cbuffer Batch : register(b1) { uint objectCount; };
StructuredBuffer<float4> Spheres : register(t0);  // centre and radius
AppendStructuredBuffer<uint> Visible : register(u0);

[numthreads(64, 1, 1)]
void main(uint object : SV_DispatchThreadID) {
  if (object >= objectCount) return;
  float4 sphere = Spheres[object];
  for (uint i = 0; i < 6; ++i) {
    if (dot(frustum[i], float4(sphere.xyz, 1)) < -sphere.w) return;
  }
  Visible.Append(object);
}
