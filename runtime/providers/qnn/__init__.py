"""Qualcomm's QNN provider with its HTP backend, the Snapdragon NPU. Importing this package registers it."""

from workbench.runtime.providers.qnn.provider import QnnProvider

__all__ = ["QnnProvider"]
