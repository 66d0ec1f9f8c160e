from linnet import GpuOptions

__all__ = ["GpuOptions"]
