"""Asks a Prefect server whether it is there, without the minutes of retries that Prefect's own client makes."""

import httpx

_TIMEOUT_S = 10


def answers(url: str) -> bool:
    """A refusal, as for a missing key, is an answer too. Nothing is sent or trusted, so any certificate serves."""
    try:
        return not httpx.get(f"{url}/health", timeout=_TIMEOUT_S, verify=False).is_server_error
    except httpx.HTTPError:
        return False
