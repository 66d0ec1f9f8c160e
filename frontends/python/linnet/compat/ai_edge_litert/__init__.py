"""Linnet's stand-in for this package. If the real one is installed, its modules other than `interpreter` remain."""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "2.0.0+linnet"
