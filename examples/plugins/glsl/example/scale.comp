#version 450
#extension GL_GOOGLE_include_directive : require
#include "scaled.glsl"

layout(local_size_x = 4) in;
layout(set = 0, binding = 1) readonly buffer SrcBlock { uint values[]; } Src;
layout(set = 0, binding = 2) buffer DstBlock { uint values[]; } Dst;

void main() {
    uint i = gl_GlobalInvocationID.x;
    Dst.values[i] = scaled(Src.values[i]);
}
