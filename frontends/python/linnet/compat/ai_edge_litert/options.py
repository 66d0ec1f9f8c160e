from linnet import CpuKernelMode, CpuOptions, GpuOptions, HardwareAccelerator, Options
from linnet._stand_in import IntelOpenVinoOptions, QualcommOptions

__all__ = [
    "CpuKernelMode",
    "CpuOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "IntelOpenVinoOptions",
    "Options",
    "QualcommOptions",
]
