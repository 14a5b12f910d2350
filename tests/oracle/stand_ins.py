"""Build stand-in CUDA libraries, with which an onnxruntime-gpu wheel creates sessions on a machine with no GPU.

The library and symbol names are read from the wheel's own providers. Needs gcc and binutils.
"""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).with_name("stand_in_cuda.c")

NVIDIA_SYMBOL = re.compile(
    r"__cuda|cu[A-Za-z]|nvrtc|nccl|create\w+_INTERNAL|get(Infer|Plugin|Builder|NvOnnx|Logger)|initLibNv"
)
# 1.20 to 1.22 open the driver while they load, and crash without these.
DRIVER_SYMBOLS = {
    *("cuGetErrorName", "cuFuncSetAttribute", "cuFuncSetCacheConfig", "cuDeviceGetAttribute"),
    *("cuLinkCreate_v2", "cuLinkAddFile_v2", "cuLinkAddData_v2", "cuLinkComplete", "cuLinkDestroy"),
    *("cuModuleLoadData", "cuModuleGetFunction", "cuModuleUnload", "cuLaunchKernel", "cuLaunchCooperativeKernel"),
}


def output_of(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def needs(site):
    """The libraries that the wheel loads, and the symbols it wants from them, by symbol version."""
    cuda = site / "onnxruntime/capi/libonnxruntime_providers_cuda.so"
    # Listing the kernels also constructs the TensorRT provider, and crashes if that cannot load.
    providers = [cuda, *cuda.parent.glob("libonnxruntime_providers_tensorrt.so")]
    libraries = {"libcuda.so.1", *re.findall(r"\[(lib(?:cu|nv)[^\]]+)\]", output_of("readelf", "-d", *providers))}
    symbols = defaultdict(set, {"": set(DRIVER_SYMBOLS)})
    for name, version in re.findall(r" [Uw] (\w+)@*(\S*)", output_of("nm", "-D", "-u", *providers)):
        if NVIDIA_SYMBOL.match(name):
            symbols[version].add(name)
    if "libcudnn" not in output_of("readelf", "-d", cuda):  # Recent releases open cuDNN and cuFFT at run time.
        libraries |= {"libcudnn.so.9", "libcufft.so.12"}
        symbols[""] |= {name.decode() for name in re.findall(rb"\0((?:cudnn|cufft)[A-Z]\w+)(?=\0)", cuda.read_bytes())}
    return libraries, symbols


def build(site):
    """Returns the folder to put on the library path."""
    folder = site / "stand-ins"
    stamp = folder / "built"
    if stamp.exists() and stamp.stat().st_mtime > max(SOURCE.stat().st_mtime, Path(__file__).stat().st_mtime):
        return folder
    folder.mkdir(exist_ok=True)
    libraries, symbols = needs(site)
    cuda_major = next(name.split(".")[2] for name in libraries if name.startswith("libcudart"))
    cudnn_version = 8907 if "libcudnn.so.8" in libraries else 91000
    written, stubs, versions = folder / "written.o", folder / "stubs.c", folder / "versions.map"
    defines = [f"-DCUDA_MAJOR={cuda_major}", f"-DCUDNN_VERSION={cudnn_version}"]
    output_of("gcc", "-w", "-fPIC", "-O1", *defines, "-c", SOURCE, "-o", written)

    defined = {line.split()[-1] for line in output_of("nm", "-g", "--defined-only", written).splitlines()}
    missing = sorted(set().union(*symbols.values()) - defined)
    stubs.write_text("".join(f"long {name}(void) {{ return 0; }}\n" for name in missing), encoding="utf-8")
    output_of("gcc", "-w", "-fPIC", "-c", stubs, "-o", stubs.with_suffix(".o"))
    blocks = [f"{version} {{ global: {'; '.join(sorted(names))}; }};" for version, names in symbols.items() if version]
    versions.write_text("\n".join(blocks), encoding="utf-8")
    for library in libraries:  # Each one carries every symbol; only the name differs.
        linking = f"-Wl,-soname,{library},--version-script={versions}"
        output_of("gcc", "-shared", written, stubs.with_suffix(".o"), linking, "-o", folder / library)
    stamp.touch()
    return folder
