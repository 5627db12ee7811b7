"""The test calls of the copies between the host and the device.

tests/support/catalogue.py explains the tables.
"""

import numpy as np

from cupyops._planning.common.host_copies import plan_download, plan_upload
from cupyops._runtime.dispatch import operation
from tests.support.phantom import Call, u8


@operation
def _upload_during_capture(destination):
    """Only a GPU that is capturing a graph asks for this plan."""
    trace = destination.trace
    trace.run(plan_upload(trace.spec, 0, destination.size), destination, None)


@operation
def _download(pinned, source, count):
    """Only a GPU reads back by a kernel."""
    pinned.trace.run(plan_download(pinned.trace.spec), pinned, source, count)


LARGE = {
    "upload": Call(_upload_during_capture, u8(100)),
    "download": Call(_download, u8(100), u8(100), np.array(100)),
}
