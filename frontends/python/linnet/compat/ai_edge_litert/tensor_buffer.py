from linnet import TensorBuffer

__all__ = ["TensorBuffer"]
