from linnet import Environment, EnvironmentOptions

__all__ = ["Environment", "EnvironmentOptions"]
