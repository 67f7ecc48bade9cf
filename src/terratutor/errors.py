"""How input is refused."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input was refused. The message names the file, the value and the remedy."""


class Unsuited(InputError):
    """The data cannot feed a method. A study skips that method, and says why."""


class Problems:
    """Gathers refusals, so that the user sees them all at once."""

    SHOWN = 30

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        if message not in self.messages:
            self.messages.append(message)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Record a refusal raised inside the block, and go on after it."""
        try:
            yield
        except InputError as error:
            for message in getattr(error, "messages", [str(error)]):
                self.add(message)

    def refuse(self) -> None:
        """Raise everything gathered so far, if there is anything."""
        if self.messages:
            raise ManyProblems(self.messages)


class ManyProblems(InputError):
    """One or more refusals as one error."""

    def __init__(self, messages: list[str]) -> None:
        super().__init__(messages)
        self.messages = list(messages)

    def __str__(self) -> str:
        if len(self.messages) == 1:
            return self.messages[0]
        lines = [f"- {message}" for message in self.messages[: Problems.SHOWN]]
        if len(self.messages) > Problems.SHOWN:
            lines.append(f"- and {len(self.messages) - Problems.SHOWN} more")
        return "\n".join([f"{len(self.messages)} problems:", *lines])


def listing(items: Iterable[object], most: int = 20) -> str:
    """The items joined by commas, cut short when there are many."""
    words = [str(item) for item in items]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more if words else "none"


def nearest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a misspelt word: the closest choice, or else all of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word[:100].lower(), by_lower, n=1)
    return f"Did you mean '{by_lower[close[0]]}'?" if close else f"Choose from: {listing(by_lower.values())}."
