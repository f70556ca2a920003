// One resource of each kind.

struct Tint { float4 colour; };
ConstantBuffer<Tint> Tints[2] : register(b0, space3);
tbuffer Table : register(t1) { float4 entry; };
Texture2DMSArray<int2> Samples : register(t2);
TextureCube<float4> Sky : register(t3);
Buffer<uint> Indices : register(t4);
ByteAddressBuffer Bytes : register(t5);
RaytracingAccelerationStructure Scene : register(t6);
SamplerState Linear : register(s7);
RWTexture3D<float> Volume : register(u8);
RWBuffer<int> Totals : register(u9);
RWByteAddressBuffer Log : register(u10);

[numthreads(4, 3, 2)]
void main() {
  RayQuery<0> query;
  query.TraceRayInline(Scene, 0, 255, (RayDesc)0);
  Volume[uint3(0, 0, 0)] = Tints[1].colour.x + entry.x + Sky.SampleLevel(Linear, 1, 0).x;
  Totals[0] = Samples.Load(int3(0, 0, 0), 0).x + Indices[0] + query.Proceed();
  Log.Store(0, Bytes.Load(0));
}
