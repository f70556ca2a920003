"""Scenes and shader tables, as both a case file and the Python API give them."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

MAX_DEPTH = 31

InstanceFlag = Literal["cull_disable", "front_counterclockwise", "force_opaque", "force_non_opaque"]
Bits24 = Annotated[int, Meta(ge=0, lt=1 << 24)]


class _Table(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Geometry(_Table):
    """Either `triangles`, as vertices that `indices` may choose from, or `boxes`."""

    triangles: Any = None
    indices: Any = None
    boxes: Any = None
    opaque: bool = True


class Instance(_Table):
    geometries: list[Geometry]
    transform: Any = None  # object to world, three rows of four
    id: Bits24 = 0
    mask: Annotated[int, Meta(ge=0, le=255)] = 255
    hit_group: Bits24 = 0
    flags: list[InstanceFlag] = []


class Scene(_Table):
    instances: list[Instance]


class HitGroup(_Table):
    closest_hit: str = ""
    any_hit: str = ""
    intersection: str = ""


class Rays(_Table):
    """Shaders go by their names in HLSL. An empty name is a null record."""

    generation: str = ""
    miss: list[str] = []
    hit_groups: list[HitGroup] = []
    callable: list[str] = []
    max_depth: Annotated[int, Meta(ge=0, le=MAX_DEPTH)] = MAX_DEPTH
    log: bool = False
