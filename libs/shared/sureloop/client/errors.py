"""Why a request failed."""


class ClientError(Exception):
    """A refusal by the server, or a failure to reach it. A run that fails is a `Turn`, not this."""

    def __init__(
        self,
        detail: str,
        code: str = "",
        *,
        status: int | None = None,
        field: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        # A problem document's, or `unreachable`, `connection_lost`, `tls_failed`, `run_lost`, `not_sureloop`.
        self.code = code
        self.status = status
        self.field = field
        self.retry_after = retry_after
        # Whether this request, or an earlier try of it, may have been carried out.
        self.in_doubt = False
        # For a run. Sending it again under these ids cannot start a second one.
        self.thread: str | None = None
        self.run_id: str | None = None

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"
