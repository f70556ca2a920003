"""HLSL through DXC: the binding, includes, preprocessing and slicing."""
