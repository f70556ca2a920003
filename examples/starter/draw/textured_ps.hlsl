#include "tiles.hlsli"

Texture2D<float4> Albedo : register(t0);
SamplerState Filter : register(s0);

float4 main(Corner corner) : SV_Target { return Albedo.Sample(Filter, corner.uv); }
