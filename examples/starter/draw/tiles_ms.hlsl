#include "tiles.hlsli"

[numthreads(4, 1, 1)]
[outputtopology("triangle")]
void main(uint group : SV_GroupID, uint lane : SV_GroupIndex, in payload Visible visible,
          out vertices Corner corners[4], out indices uint3 faces[2]) {
  SetMeshOutputCounts(4, 2);
  uint tile = visible.tiles[group];
  float2 uv = (float2(tile % 4, tile / 4) + float2(lane % 2, lane / 2)) / 4;
  corners[lane].position = float4(2 * uv.x - 1, 1 - 2 * uv.y, 0, 1);
  corners[lane].uv = uv;
  if (lane < 2) faces[lane] = uint3(3 * lane, 1 + lane, 2 - lane);
}
