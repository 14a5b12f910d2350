"""NVRTC itself, which needs no driver."""

import functools
from typing import NamedTuple

from cuda import pathfinder
from cuda.bindings import nvrtc

ARCHITECTURES = ("sm_80", "sm_90")


class Compiled(NamedTuple):
    ptx: str
    cubin: bytes


@functools.cache
def compile_for(architecture, source, options):
    headers = pathfinder.find_nvidia_header_directory("cudart")
    flags = [flag.encode() for flag in (*options, f"-arch={architecture}", f"-I{headers}", "-ftz=true")]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, _fetch(program, "ProgramLog").decode()
    compiled = Compiled(_fetch(program, "PTX").decode(), _fetch(program, "CUBIN"))
    nvrtc.nvrtcDestroyProgram(program)
    return compiled


def _fetch(program, part):
    _, size = getattr(nvrtc, f"nvrtcGet{part}Size")(program)
    buffer = bytearray(size)
    getattr(nvrtc, f"nvrtcGet{part}")(program, buffer)
    return bytes(buffer)
