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


def clean_base_url(text: str) -> str:
    expected = "expected an http or https URL, such as https://api.corespeed.io"
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        raise ValueError(expected) from None
    if url.scheme not in {"http", "https"} or not url.host or "%" in url.host or (url.port or 0) > 65535:
        raise ValueError(expected)
    if url.userinfo or "?" in text or "#" in text:
        raise ValueError("must not hold a user name, a password, a query or a fragment")
    return str(url).rstrip("/")


def is_loopback(base_url: str) -> bool:
    host = httpx.URL(base_url).host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def same_origin(one: str, other: str) -> bool:
    first, second = httpx.URL(one), httpx.URL(other)
    return (first.scheme, first.host, first.port) == (second.scheme, second.host, second.port)
