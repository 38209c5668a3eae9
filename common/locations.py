"""Where a warehouse is: in a folder, or on object storage. The path of a URL has the same methods as any other."""

import os
import re
from pathlib import Path
from typing import cast
from urllib.parse import unquote

from counterhouse.common.errors import UserError
from counterhouse.common.url_secrets import split_secrets

# The stores that can create a file only if it is absent, which a commit rests on.
_PROTOCOLS = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")
_AZURE_URL = re.compile(r"(az|abfss?)://(?:([^/@]*)@([^/]*)|([^/]*\.core\.windows\.net)/?([^/]*))(.*)")


def is_url(text: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]*://", text))


def is_private_to_process(source: str) -> bool:
    """Whether no other process could open it: it is in memory, or the calling program has registered its protocol."""
    if not is_url(source):
        return False
    from fsspec.registry import known_implementations, registry

    protocol = source.partition("://")[0]
    return protocol == "memory" or (protocol in registry and protocol not in known_implementations)


def location(place: str | os.PathLike[str]) -> Path:
    if not isinstance(place, str | os.PathLike) and not hasattr(place, "protocol"):
        raise ValueError("must be a path or a URL")
    if not is_url(text := str(place)):
        return Path(place)
    protocol, _, rest = text.partition("://")
    if protocol == "file":
        return Path(unquote(rest))
    if protocol not in _PROTOCOLS:
        raise UserError(f"a warehouse is a folder, or a URL of {', '.join(_PROTOCOLS)}; {protocol} is none of them")
    if split_secrets(text).public != text or "?" in rest:
        cause = "cannot hold a password, a token or a query; give credentials in the store's own variables"
        raise UserError(f"a warehouse's URL {cause}")
    from counterhouse.common.object_storage import ObjectPath, retry_options

    url = with_azure_account(text).rstrip("/")
    try:
        # Other processes write here too, so a listing is never kept.
        path = ObjectPath(url + "/" * (url.count("/") == 2), use_listings_cache=False, **retry_options(protocol))
    except (ImportError, ValueError) as error:
        raise UserError(f"{text}: {error}") from error
    return cast(Path, path)


def with_azure_account(url: str) -> str:
    """Spells an Azure URL with an account as container@account. Raises where adlfs would use another account."""
    if not (found := _AZURE_URL.fullmatch(url)):
        return url
    protocol, container, host, key = found[1], found[2] or found[5], found[3] or found[4] or "", found[6]
    account = re.fullmatch(r"(\w+)\.(?:dfs|blob)\.core\.windows\.net", host)
    if not (account and container):
        raise UserError(f"write an Azure account as {protocol}://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")
    connection = os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "")
    configured = re.search(r"(?i)(?:AccountName=|BlobEndpoint=https://(?=\w+\.blob\.))(\w+)", connection)
    if configured and configured[1] != account[1]:
        cause = f"the URL names the account {account[1]}, but AZURE_STORAGE_CONNECTION_STRING names {configured[1]}"
        raise UserError(cause)
    return f"{protocol}://{container}@{host}{key}"


def is_remote(path: Path) -> bool:
    return not isinstance(path, Path)
