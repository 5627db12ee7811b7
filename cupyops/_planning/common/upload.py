"""Plans the copy of a few host bytes that travel as a kernel argument."""

from cupyops._core.device import DeviceSpec
from cupyops._planning.common.plan import Kernel, LaunchPlan, Pointer, Value, block_size, launch

UPLOAD_BYTES = 2048  # half of the 4 KB that every device allows a kernel's arguments


def plan_upload(spec: DeviceSpec, start: int, count: int) -> LaunchPlan:
    """Operands: the destination, and UPLOAD_BYTES by value of which `count` are written."""
    kernel = Kernel("common/upload.cu", "upload", (), block_size(spec, 1))
    piece = Value(1, f"Words<{UPLOAD_BYTES // 8}>")
    return LaunchPlan([launch(spec, kernel, 1, Pointer(0, start), piece, count)])
