#pragma once

struct Sun {
  float3 direction;
  float intensity;
  float3 colour;
  float shadowBias;
};

cbuffer Frame : register(b0) {
  float4x4 viewProjection;
  float4x4 sunViewProjection;
  float4 frustum[6];
  float3 eye;
  float exposure;
  Sun sun;
};

struct Surface {
  float4 position : SV_Position;
  float3 world : WORLD;
  float3 normal : NORMAL;
  float2 uv : TEXCOORD;
};
