from linnet import CpuKernelMode

__all__ = ["CpuKernelMode"]
