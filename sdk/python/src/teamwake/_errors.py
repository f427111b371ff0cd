"""What calls raise, and what an agent can raise."""

from typing import Literal, Self

FailureKind = Literal["retryable", "rate_limited", "fatal", "context_full"]


class TeamwakeError(Exception):
    """A call or a tool has failed. `code` is stable, and the message is not."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class ProviderError(Exception):
    """Raised by an agent to say what should follow. Any other exception is `retryable`."""

    def __init__(
        self, message: str, kind: FailureKind = "retryable", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after

    @classmethod
    def retryable(cls, message: str) -> Self:
        """The turn runs again after a backoff, until its attempts have run out."""
        return cls(message, "retryable")

    @classmethod
    def rate_limited(cls, message: str, retry_after: float | None = None) -> Self:
        """All threads of this agent wait, at least `retry_after` seconds. No attempt is spent."""
        return cls(message, "rate_limited", None if retry_after is None else float(retry_after))

    @classmethod
    def fatal(cls, message: str) -> Self:
        """No attempt can work until somebody steps in. The thread parks, and its requests fail."""
        return cls(message, "fatal")

    @classmethod
    def context_full(cls, message: str) -> Self:
        """The journal is cleared, and the turn runs again with a text that says how far it got."""
        return cls(message, "context_full")
