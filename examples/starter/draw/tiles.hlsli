// The screen is 4 x 4 tiles, and a mesh group draws one.
struct Visible { uint tiles[16]; };

struct Corner {
  float4 position : SV_Position;
  float2 uv : UV;
};
