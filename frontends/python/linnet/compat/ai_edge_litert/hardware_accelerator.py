from linnet import HardwareAccelerator

__all__ = ["HardwareAccelerator"]
