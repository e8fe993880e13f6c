"""How a build tells of its progress."""


class Progress:
    """Hears about one set's build, from any thread. This one keeps quiet."""

    def stage(self, name: str, total: int | None = None, done: int = 0) -> None:
        """A stage begins, with `done` of its `total` rows behind it."""

    def advance(self, rows: int) -> None:
        """More rows of this stage are done."""

    def note(self, text: str) -> None:
        """Something that the user should know."""
