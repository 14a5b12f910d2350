import sys

# CuPy comes with the development set-up on Linux only.
collect_ignore = [] if sys.platform == "linux" else ["test_device_arrays.py"]
