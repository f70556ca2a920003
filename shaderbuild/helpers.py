"""Helpers get actions' results from somewhere other than this machine's workers."""

from collections.abc import Callable

from shaderbuild.actions import Action, Outcome
from shaderbuild.api import Diagnostic
from shaderbuild.messages import Reply

Answer = Callable[[Reply | None], None]
"""Call it once, from `poll`. None passes the action on to the next helper, or to a local worker."""


class Helper:
    """Every method is called on the build's thread, and only `finish` may block.

    Other threads queue their results for `poll`, and call `session.scheduler.pool.wake()`.
    """

    runs_actions = True  # False for a cache: it is asked first, and its answers count as hits

    def take(self, action: Action, answer: Answer) -> bool:
        """Offered each action that the store lacks. True is a promise to answer."""
        return False

    def full(self) -> bool:
        """While any helper is, no further artifact starts."""
        return False

    def poll(self) -> None:
        """Called at least five times a second while a build is under way."""

    def ran(self, action: Action, reply: Reply, outcome: Outcome) -> None:
        """Told of each new outcome, wherever it came from."""

    def finish(self) -> list[Diagnostic]:
        """A round of work is over. Gives warnings for its summary."""
        return []

    def close(self) -> None:
        """Answers that it still owes are no longer wanted."""
