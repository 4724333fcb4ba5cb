"""The address we listen on, and the ones we send keys to."""

import ipaddress
import re

import httpx


def split_listen(address: str) -> tuple[str, int]:
    """An empty host, as in `:19877`, means every interface."""
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9.-]*)):([0-9]{1,5})", address)
    if not match or int(match[3]) > 65535:
        raise ValueError("expected HOST:PORT, such as 127.0.0.1:19877")
    return match[1] or match[2], int(match[3])


def check_endpoint(text: str) -> str:
    """A URL that is used as written. It is never shown, since its query may hold a secret."""
    url = _http_url(text)
    if url.userinfo or "#" in text:
        raise ValueError("must not hold a user name, a password or a fragment")
    return text


def clean_base_url(text: str) -> str:
    url = _http_url(text)
    if url.userinfo or "?" in text or "#" in text:
        raise ValueError("must not hold a user name, a password, a query or a fragment")
    return str(url).rstrip("/")


def _http_url(text: str) -> httpx.URL:
    expected = "expected an http or https URL, such as https://api.corespeed.io"
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        raise ValueError(expected) from None
    if url.scheme not in {"http", "https"} or not url.host or "%" in url.host or (url.port or 0) > 65535:
        raise ValueError(expected)
    return url


def is_loopback(url: httpx.URL | str) -> bool:
    host = httpx.URL(url).host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_exposed(url: str) -> bool:
    """Whether a secret sent there would cross a network in plain text."""
    return httpx.URL(url).scheme == "http" and not is_loopback(url)


def same_origin(one: httpx.URL | str, other: httpx.URL | str) -> bool:
    first, second = httpx.URL(one), httpx.URL(other)
    return (first.scheme, first.host, first.port) == (second.scheme, second.host, second.port)
