from linnet import CpuKernelMode, CpuOptions

__all__ = ["CpuKernelMode", "CpuOptions"]
