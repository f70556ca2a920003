#include "brdf.hlsli"
#include "frame.hlsli"

#define LOW 0
#define HIGH 1

Texture2D<float4> AlbedoRoughness : register(t0);
Texture2D<float> ShadowMap : register(t1);
SamplerState Trilinear : register(s0);
SamplerComparisonState ShadowCompare : register(s1);

float sunlight(float3 world) {
  float4 clip = mul(sunViewProjection, float4(world, 1));
  float2 uv = clip.xy * float2(0.5, -0.5) + 0.5;
  return ShadowMap.SampleCmpLevelZero(ShadowCompare, uv, clip.z - sun.shadowBias);
}

float4 main(Surface surface) : SV_Target {
  float4 texel = AlbedoRoughness.Sample(Trilinear, surface.uv);
  Material material = {texel.rgb, texel.a};
  float3 normal = normalize(surface.normal);
  float3 colour = material.diffuse();
#if QUALITY == HIGH
  colour += material.specular(normal, normalize(eye - surface.world), -sun.direction);
#endif
  colour *= sun.colour * sun.intensity * saturate(dot(normal, -sun.direction));
#if SHADOWS
  colour *= sunlight(surface.world);
#endif
  return float4(colour, 1);
}
