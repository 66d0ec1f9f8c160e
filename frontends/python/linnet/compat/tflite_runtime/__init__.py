"""Linnet's stand-in for this package. If the real one is installed, those of its modules that run no models remain."""

import pkgutil

from linnet._stand_in import refuse_modules

__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "2.14.0+linnet"

refuse_modules(__name__, "_pywrap_tensorflow_interpreter_wrapper")
