"""The ops that run on our own kernels and on cuBLAS. Importing the package registers their recipes."""

import importlib
import pkgutil

from workbench.runtime.devices.cuda.recipes import prepare

__all__ = ["prepare"]

for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
