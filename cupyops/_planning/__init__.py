"""Pure functions from a problem and a `DeviceSpec` to a `LaunchPlan`. Nothing here imports CuPy."""
