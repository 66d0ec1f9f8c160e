"""Linnet's stand-in for this package. If the real one is installed, those of its modules that run no models remain."""

import pkgutil

from linnet._stand_in import refuse_modules

__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "2.4.1+linnet"

refuse_modules(
    __name__,
    "_pywrap_litert_compiled_model_wrapper",
    "_pywrap_litert_interpreter_wrapper",
    "_pywrap_tensorflow_lite_calibration_wrapper",
    "_pywrap_tfl_calibration",
)
