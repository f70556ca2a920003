"""The simulator's Python API. See docs/simulation.md."""

from shaderbuild_gpusim.binding import device_address
from shaderbuild_gpusim.findings import Finding
from shaderbuild_gpusim.graphics.pipeline import Pipeline
from shaderbuild_gpusim.graphics.state import Depth, Draw, Target
from shaderbuild_gpusim.graphics.vertex import PerInstance
from shaderbuild_gpusim.machine import BindingError
from shaderbuild_gpusim.rays.schema import Geometry, HitGroup, Instance, Rays, Scene
from shaderbuild_gpusim.resources import Buffer, Texture
from shaderbuild_gpusim.results import Result
from shaderbuild_gpusim.shader import Shader
from shaderbuild_gpusim.storage import Sampler

__all__ = [
    "BindingError",
    "Buffer",
    "Depth",
    "Draw",
    "Finding",
    "Geometry",
    "HitGroup",
    "Instance",
    "PerInstance",
    "Pipeline",
    "Rays",
    "Result",
    "Sampler",
    "Scene",
    "Shader",
    "Target",
    "Texture",
    "device_address",
]
