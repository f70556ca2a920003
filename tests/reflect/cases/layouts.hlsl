// Every shape of member, in a constant buffer and in a structured buffer. Needs 16-bit types.

struct Inner { float2x3 skew; half small; bool flags[2]; double wide; };
struct Outer {
  float3 position;
  Inner pair[2];
  uint low : 3;
  uint high : 5;
  row_major float3x4 poses[2];
  uint64_t address;
  int16_t3 cell;
};
cbuffer Constants : register(b0) { Outer outer; float grid[3][2]; };
StructuredBuffer<Outer> Elements : register(t1);
RWStructuredBuffer<float3x3> Matrices : register(u2);

[numthreads(1, 1, 1)]
void main() { Matrices[0] = outer.position.x + grid[2][1] + Elements[0].position.y; }
