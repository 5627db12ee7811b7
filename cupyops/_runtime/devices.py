"""Which types are device arrays, and which backend serves each device."""

from cupyops._core.errors import UnsupportedDeviceError
from cupyops._runtime.backend import Backend


class _Backends(dict[int, Backend]):
    """By an array's `data.device_id`. CuPy is imported when the first GPU is needed."""

    def __missing__(self, device: int) -> Backend:
        from cupyops._runtime import gpu

        if device < 0:  # an array without memory has no device
            return self[gpu.current_device()]
        if device not in _refusals:
            try:
                return self.setdefault(device, gpu.GpuBackend(device))
            except UnsupportedDeviceError as error:
                _refusals[device] = str(error)
        raise UnsupportedDeviceError(_refusals[device])


# Kept, as a hook asks at every call and the driver is slow to answer.
_refusals: dict[int, str] = {}
backends = _Backends()
array_types: set[type] = set()  # each is a `DeviceArray`; CuPy's are added on first sight
