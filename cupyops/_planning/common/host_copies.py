"""Plans the copies of a few bytes between the host and the device that kernels make."""

from cupyops._core.device import DeviceSpec
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    Value,
    block_size,
    ceil_div,
    launch,
)

UPLOAD_BYTES = 2048  # half of the 4 KB that every device allows a kernel's arguments
DOWNLOAD_BYTES = 4096

_FILE = "common/host_copies.cu"


def plan_upload(spec: DeviceSpec, start: int, count: int) -> LaunchPlan:
    """Operands: the destination, and UPLOAD_BYTES by value of which `count` are written."""
    kernel = Kernel(_FILE, "upload", (), block_size(spec, 1))
    piece = Value(1, f"Words<{UPLOAD_BYTES // 8}>")
    return LaunchPlan([launch(spec, kernel, 1, Pointer(0, start), piece, count)])


def plan_download(spec: DeviceSpec) -> LaunchPlan:
    """Operands: pinned memory, the source, and by value an int64 count of up to DOWNLOAD_BYTES."""
    kernel = Kernel(_FILE, "download", (), block_size(spec))
    tasks = ceil_div(DOWNLOAD_BYTES, kernel.block)
    return LaunchPlan([launch(spec, kernel, tasks, Pointer(0), Pointer(1), Value(2, "i64"))])
