"""Finds the secrets in a URL: a password, a token in place of a user name, and a token in the query."""

import re
from typing import NamedTuple
from urllib.parse import unquote

# In these, the name before an @ is a login or a container. Anywhere else it is taken for a token.
_NAMED_USERS = ("sftp", "ssh", "ftp", "smb", "hdfs", "webhdfs", "file", "az", "abfs", "abfss", "adl", "oci")
_WITHOUT_QUERIES = ("file", "memory", "s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")
_PASSWORD = re.compile(r"(?<=://)(?:[^/]*:[^/]*|[^/@\[]*:(?!\d*/)[^@]*)@")  # the second form has a slash in it
_USER = re.compile(r"([A-Za-z][\w+.-]*)://([^/]*@)")
_WEB_QUERY = re.compile(r"(?is)\b(?:https?|(?:web)?davs?)://[^?#]*([?#].*)")
# Elsewhere a ? is also a glob character, as in h?st=a, so the text after it must look like credentials.
_QUERY = re.compile(
    r"""(?isx) ://.*? (
        \? [\w.-]* (?:token|sig|key|secret|passw|pwd|cred|auth|sas|jwt|session|x-amz|x-goog) [\w.-]* = .*
        | \? [\w.-]+ = [^/]* & [\w.-]+ = .*
        | \? [\w.-]+ = [^/*]{16,} $
        | (?<=/) \? [\w.-]+ = [^/*]* $
    )"""
)
_LEAST_SECRET_LENGTH = 4  # a shorter value, as in sp=r, would match ordinary words


class SplitUrl(NamedTuple):
    public: str
    user_info: str = ""  # with its @
    query: str = ""  # with its ?

    def applied_to(self, place: str) -> str:
        """Returns another URL on the same host with these secrets. A glob is no secret, and is left out."""
        is_glob = place.partition("://")[0] in _WITHOUT_QUERIES
        return place.replace("://", f"://{self.user_info}", 1) + ("" if is_glob else self.query)

    def redacted(self, message: str) -> str:
        """Returns a backend's message without this URL's secrets, however they are percent-encoded in it."""
        values = [*self.user_info[:-1].split(":")[-1:], *re.findall(r"=([^&#]*)", self.query), self.query[1:]]
        parts = sorted((value for value in values if len(value) >= _LEAST_SECRET_LENGTH), key=len, reverse=True)
        for secret in filter(None, (self.query, self.user_info)):
            message = re.sub(_any_encoding(secret), "", message)
        for part in parts:
            message = re.sub(_any_encoding(part), "***", message)
        return message


def split_secrets(url: str) -> SplitUrl:
    """The URL may stand after other text, as in a chain of URLs."""
    url, user_info = _without_password(url)
    found = _WEB_QUERY.search(url) or _QUERY.search(url)
    url, query = (url[: found.start(1)], found[1]) if found else (url, "")
    if (user := _USER.search(url)) and user[1].lower() not in _NAMED_USERS:
        url, user_info = url[: user.start(2)] + url[user.end(2) :], user[2]
    return SplitUrl(url, user_info, query)


def _without_password(url: str) -> tuple[str, str]:
    found = _PASSWORD.search(url)
    return (url[: found.start()] + url[found.end() :], found[0]) if found else (url, "")


def _any_encoding(text: str) -> str:
    def spellings(character: str) -> str:
        escaped = "".join(f"%(?:25)*{byte:02x}" for byte in character.encode(errors="surrogateescape"))
        return f"(?:{escaped}|{'[ +]' if character in ' +' else re.escape(character)})"

    return "(?i)" + "|".join("".join(map(spellings, form)) for form in (text, unquote(text)))
