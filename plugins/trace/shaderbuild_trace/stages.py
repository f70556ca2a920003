"""What `shaderbuild trace` runs in workers. Each makes an `answer`, a `usage` or a `refusal`."""

from collections.abc import Callable

import msgspec

from shaderbuild.api import Request, Result
from shaderbuild.errors import UsageError
from shaderbuild_gpusim.api import BindingError
from shaderbuild_gpusim.cases.given import case_of
from shaderbuild_trace import accesses, follow, meshes, parting, twin
from shaderbuild_trace.choice import Invocation
from shaderbuild_trace.subject import Subject, Untraceable


def unoptimised(request: Request) -> Result:
    return twin.compiled(request, request.params)


def trace(request: Request) -> Result:
    """The whole trace, so that one stored answer serves every range."""
    wanted = Invocation(*request.params["invocation"])
    return answered(request, lambda s, size: follow.trace(s, wanted, size))


def compare(request: Request) -> Result:
    asked = request.params["invocation"] and Invocation(*request.params["invocation"])
    return answered(request, lambda s, size: parting.comparison(s, asked, size))


def track(request: Request) -> Result:
    return answered(request, accesses.accesses)


def capture(request: Request) -> Result:
    return answered(request, meshes.capture)


def answered(request: Request, look: Callable[[Subject, int | None], object]) -> Result:
    case = case_of(request)
    try:
        answer = look(Subject(request, case), request.params["wave_size"])
    except BindingError as error:
        return Result({"usage": f"case `{case.name}`: {error}".encode()})
    except UsageError as error:
        return Result({"usage": str(error).encode()})
    except Untraceable as error:
        return Result({"refusal": str(error).encode()})
    return Result({"answer": msgspec.msgpack.encode(answer)})
