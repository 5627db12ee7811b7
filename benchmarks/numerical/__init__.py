"""Numerical programs as NumPy's users write them. Each has the parts that programs/ lists."""

NAMES = (
    "cavity flow",
    "weather diffusion",
    "n body",
    "option pricing",
    "mandelbrot",
    "image denoising",
    "seismic waves",
    "reaction diffusion",
    "spiking neurons",
    "mixture fitting",
)
