"""Names that nothing else in the model has."""

from collections.abc import Iterable


class Names:
    def __init__(self, taken: Iterable[str | None]) -> None:
        self._taken = set(taken)
        self._counts: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            count = self._counts[wanted] = self._counts.get(wanted, 1) + 1
            name = f"{wanted}_{count}"
        self._taken.add(name)
        return name
