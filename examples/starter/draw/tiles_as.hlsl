#include "tiles.hlsli"

cbuffer Tiles : register(b0) { uint mask; };

groupshared Visible visible;

// Launches a mesh group for each tile whose bit is set.
[numthreads(16, 1, 1)]
void main(uint tile : SV_GroupIndex) {
  if (mask >> tile & 1) visible.tiles[countbits(mask & ((1u << tile) - 1))] = tile;
  DispatchMesh(countbits(mask & 0xFFFF), 1, 1, visible);
}
