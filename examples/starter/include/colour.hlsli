#pragma once

float luminance(float3 colour) { return dot(colour, float3(0.2126, 0.7152, 0.0722)); }

float3 reinhard(float3 colour) { return colour / (1 + luminance(colour)); }

float3 toSrgb(float3 colour) {
  return select(colour < 0.0031308, 12.92 * colour, 1.055 * pow(abs(colour), 1 / 2.4) - 0.055);
}

// An ordered pattern in [-0.5, 0.5), to hide banding.
float dither(uint2 pixel) { return (((pixel.x ^ pixel.y) & 1) * 2 + (pixel.y & 1)) / 4.0 - 0.5; }
