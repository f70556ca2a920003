#include "colour.hlsli"
#include "frame.hlsli"

Texture2D<float4> Scene : register(t0);

float4 main(float4 position : SV_Position) : SV_Target {
  uint2 pixel = uint2(position.xy);
  float3 colour = toSrgb(reinhard(Scene[pixel].rgb * exposure));
#ifdef DITHER
  colour += dither(pixel) / 255;
#endif
  return float4(colour, 1);
}
