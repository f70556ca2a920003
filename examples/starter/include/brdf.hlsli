#pragma once

static const float PI = 3.14159265;

struct Material {
  float3 albedo;
  float roughness;

  float3 diffuse() { return albedo / PI; }

  // GGX with an approximate visibility term.
  float specular(float3 normal, float3 view, float3 light) {
    float3 halfway = normalize(view + light);
    float a2 = pow(max(roughness, 0.05), 4);
    float d = pow(saturate(dot(normal, halfway)), 2) * (a2 - 1) + 1;
    return 0.04 * a2 / (4 * PI * d * d * max(0.1, pow(saturate(dot(light, halfway)), 2)));
  }
};
