"""Describes the GPU that calls would run on, or what is missing."""

from dataclasses import fields
from typing import Any

from cupyops._core.errors import UnsupportedDeviceError

_PLANNER_FIELDS = ("max_narrow_offset", "tunings")  # in a DeviceSpec, but not facts of the device


def device_info() -> dict[str, Any]:
    """The current device's attributes, the compiler, the allocator and memory in bytes.

    What cannot be found out is None. If GPU arrays cannot be used, "problem" says why and what to
    do about it.

    >>> import cupyops
    >>> list(cupyops.device_info())
    ['cupy', 'compiler', 'device', 'allocator', 'memory', 'problem']
    """
    info: dict[str, Any] = dict.fromkeys(
        ("cupy", "compiler", "device", "allocator", "memory", "problem")
    )
    try:
        import cupy
    except ImportError as error:
        info["problem"] = (
            f"CuPy cannot be imported ({_summary(error)}). Install cupyops with the extra that "
            "fits your driver: cuda12, cuda13 or rocm. The last also needs ROCm 7 itself."
        )
        return info
    from cupyops._runtime import memory
    from cupyops._runtime.discovery import read_spec

    info.update(cupy=cupy.__version__, allocator=memory.allocator_name())
    try:
        major, minor = cupy.cuda.nvrtc.getVersion()
        info["compiler"] = f"{'hiprtc' if cupy.cuda.runtime.is_hip else 'NVRTC'} {major}.{minor}"
    except (ImportError, OSError, RuntimeError) as error:
        info["problem"] = (
            f"The kernel compiler cannot be loaded ({_summary(error)}). The cuda12 and cuda13 "
            "extras of cupyops bring it; on AMD it is part of ROCm."
        )
    try:
        spec = read_spec(cupy.cuda.runtime.getDevice())
    except UnsupportedDeviceError as error:
        info["problem"] = f"{error}."
        return info
    except RuntimeError as error:
        info["problem"] = (
            f"No usable GPU ({_summary(error)}). Check that nvidia-smi or rocm-smi lists one, and "
            "that the driver is new enough for this build of CuPy."
        )
        return info
    names = [field.name for field in fields(spec) if field.name not in _PLANNER_FIELDS]
    info.update(
        device={name: getattr(spec, name) for name in names}, memory=memory.memory_figures()
    )
    if spec.vendor == "amd" and not info["problem"]:
        try:  # CuPy looks for ROCm's folder and for hipcc only when it first compiles
            cupy.RawKernel('extern "C" __global__ void empty() {}', "empty").compile()
        except (OSError, RuntimeError, cupy.cuda.compiler.CompileException) as error:
            info["problem"] = (
                f"Kernels cannot be compiled ({_summary(error)}). Put ROCm's hipcc on the PATH."
            )
    return info


def _summary(error: Exception) -> str:
    """The first line with words in it; CuPy frames its import errors in rules."""
    lines = (line.strip() for line in str(error).splitlines())
    return next((line for line in lines if line.strip("=")), type(error).__name__)
