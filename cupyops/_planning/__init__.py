"""Pure functions from a problem and a `DeviceSpec` to a `Plan`. Nothing here imports CuPy."""
