"""A GPU simulated on the CPU: the real kernel sources, built with g++, behind `Backend`."""

from tests.support.simulator.backend import LaunchError, SimArray, SimBackend

__all__ = ["LaunchError", "SimArray", "SimBackend"]
