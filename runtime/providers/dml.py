"""The DirectML provider, from its published kernel table alone."""

from workbench.runtime.providers.kernel_provider import KernelProvider
from workbench.runtime.providers.provider import provider


@provider
class DirectMl(KernelProvider):
    name = "dml"
    memory = "DmlExecutionProvider"

    def finish(self) -> None:
        super().finish()
        self.caveats.append(
            "DirectML plans are not checked against a real run, and leave out its per-operator and per-adapter limits."
        )
