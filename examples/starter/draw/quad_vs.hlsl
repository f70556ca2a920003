#include "tiles.hlsli"

Corner main(float4 position : POSITION, float2 uv : UV) {
  Corner corner = { position, uv };
  return corner;
}
