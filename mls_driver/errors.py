"""The error that the command line shows without a traceback."""


class InputError(Exception):
    """A bad file, option or address (exit status 2). Each problem names its place and cause."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)
