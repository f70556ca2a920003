"""The simulator's Python API. See docs/simulation.md."""

from shaderbuild_gpusim.binding import Buffer, Texture, device_address
from shaderbuild_gpusim.findings import Finding
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.shader import Result, Shader
from shaderbuild_gpusim.storage import Sampler

__all__ = [
    "BindingError",
    "Buffer",
    "Finding",
    "Result",
    "Sampler",
    "Shader",
    "Texture",
    "device_address",
]
