#include "frame.hlsli"

cbuffer Object : register(b1) { float4x4 model; };
StructuredBuffer<float4x4> Bones : register(t4);

struct Vertex {
  float3 position : POSITION;
  float3 normal : NORMAL;
  float2 uv : TEXCOORD;
#if SKINNED
  uint4 joints : JOINTS;
  float4 weights : WEIGHTS;
#endif
};

Surface main(Vertex vertex) {
  float4x4 toWorld = model;
#if SKINNED
  float4x4 skin = 0;
  for (uint i = 0; i < 4; ++i) skin += Bones[vertex.joints[i]] * vertex.weights[i];
  toWorld = mul(model, skin);
#endif
  Surface surface;
  surface.world = mul(toWorld, float4(vertex.position, 1)).xyz;
  surface.position = mul(viewProjection, float4(surface.world, 1));
  surface.normal = mul((float3x3)toWorld, vertex.normal);
  surface.uv = vertex.uv;
  return surface;
}
