"""HTTP requests to URLs that are secrets, with errors that never quote them."""

import os
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Final

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from stream_devig.errors import InputError
from stream_devig.service.daemon import Unavailable

_ENCODED: Final = re.compile(r"[!-~]+")
_TIMEOUT: Final = 15
_LONGEST_RETRY_AFTER: Final = 3600.0


class Reply(Struct):
    status: int
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes

    @property
    def retry_after(self) -> float:
        """Seconds that the server asks us to wait, or 0."""
        value = self.headers.get("retry-after", "0")
        try:
            seconds = float(value)
        except ValueError:
            try:
                seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
            except ValueError, TypeError:
                return 0
        return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else 0

    def check(self, what: str, settings: str) -> None:
        """Raise `Unavailable` for anything but success. The body may echo a secret: leave it."""
        if not 200 <= self.status < 300:
            is_ours = self.status < 500 and self.status not in (408, 429)
            advice = f": check {settings}" if is_ours else ""
            raise Unavailable(f"{what} answered {self.status}{advice}", self.retry_after)


def parse_url(text: str, what: str) -> URL:
    try:
        # A signed URL must go out as it was written.
        url = URL(text.strip(), encoded=bool(_ENCODED.fullmatch(text.strip())))
        if url.scheme in ("http", "https") and url.port and (url.raw_host or "").encode("idna"):
            return url
    except ValueError:
        pass
    raise InputError(f"{what} is not a URL: it must start with https:// or http:// and a host")


def new_session() -> aiohttp.ClientSession:
    """Certificates are verified, and proxies are taken from HTTPS_PROXY and the like."""
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT), trust_env=True)


async def request(
    session: aiohttp.ClientSession, what: str, method: str, url: URL, limit: int, **options: Any
) -> Reply:
    """Send one request to the server called `what`, and read little more than `limit` bytes.

    Raises `Unavailable`. A redirect is not followed, since it would carry the secret along.
    """
    try:
        async with session.request(method, url, allow_redirects=False, **options) as response:
            body = bytearray()
            while len(body) <= limit and (chunk := await response.content.readany()):
                body += chunk
            headers = {name.lower(): value for name, value in response.headers.items()}
            return Reply(response.status, headers, bytes(body))
    except aiohttp.ClientConnectorCertificateError:
        cause = "its certificate is not trusted; SSL_CERT_FILE names another CA"
    except aiohttp.ClientSSLError:
        cause = "the TLS handshake failed"
    except aiohttp.ClientConnectorDNSError:
        cause = "its host name is unknown"
    except TimeoutError:
        cause = f"no answer in {_TIMEOUT} s"
    except (aiohttp.ClientError, OSError, ValueError) as error:
        number = getattr(error, "errno", None)
        cause = os.strerror(number) if number else type(error).__name__
    raise Unavailable(f"cannot reach {what} ({cause})")


async def post_json(
    session: aiohttp.ClientSession,
    what: str,
    url: URL,
    body: object,
    headers: dict[str, str] | None = None,
) -> Reply:
    headers = {"Content-Type": "application/json", **(headers or {})}
    data = msgspec.json.encode(body)
    return await request(session, what, "POST", url, 1 << 16, data=data, headers=headers)
