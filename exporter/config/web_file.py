"""The keys of prometheus/exporter-toolkit's web config format, and what each may hold."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from exporter.config.alerts import Delay
from exporter.config.fields import FilePath, Name, Section, Text, Whole, problem_at

# Go's names for the suites of TLS 1.2, with OpenSSL's. Those of TLS 1.3 cannot be chosen, in Go either.
CIPHERS: dict[str, str | None] = {
    **dict.fromkeys(["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"]),
    **{
        f"TLS_{exchange}_WITH_{cipher}": f"{prefix}{openssl}"
        for exchange, prefix in {"ECDHE_ECDSA": "ECDHE-ECDSA-", "ECDHE_RSA": "ECDHE-RSA-", "RSA": ""}.items()
        for cipher, openssl in {
            "AES_128_GCM_SHA256": "AES128-GCM-SHA256",
            "AES_256_GCM_SHA384": "AES256-GCM-SHA384",
            "AES_128_CBC_SHA": "AES128-SHA",
            "AES_256_CBC_SHA": "AES256-SHA",
            **({"CHACHA20_POLY1305_SHA256": "CHACHA20-POLY1305"} if prefix else {}),
        }.items()
    },
}
CURVES = {"CurveP256": "prime256v1", "X25519": "X25519", "CurveP384": "secp384r1", "CurveP521": "secp521r1"}

_HEADERS = {
    "Content-Security-Policy": None,
    "Strict-Transport-Security": None,
    "X-XSS-Protection": None,
    "X-Frame-Options": {"deny", "sameorigin"},
    "X-Content-Type-Options": {"nosniff"},
}

Version = Literal["TLS10", "TLS11", "TLS12", "TLS13"]


def _bcrypt_hash(text: str) -> str:
    salt, checksum = r"[./A-Za-z0-9]{21}[.Oeu]", r"[./A-Za-z0-9]{31}"
    if not re.fullmatch(rf"\$2[aby]\$(0[4-9]|1[0-9]|20)\${salt}{checksum}", text):
        raise ValueError("expected a bcrypt hash of cost 4 to 20, as `htpasswd -nBC 10 USER` prints")
    return text


def _cipher(name: str) -> str:
    if name not in CIPHERS:
        raise ValueError("expected one of Go's secure cipher suites, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")
    return name


class _ToolkitSection(Section):
    @model_validator(mode="before")
    @classmethod
    def _empty_text_is_not_given(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value != ""} if isinstance(data, dict) else data


class TlsServer(_ToolkitSection):
    cert: Text | None = None
    cert_file: FilePath | None = None
    key: Text | None = Field(default=None, repr=False)
    key_file: FilePath | None = None
    client_ca: Text | None = None
    client_ca_file: FilePath | None = None
    client_auth_type: Literal[
        "NoClientCert",
        "RequestClientCert",
        "RequireAnyClientCert",
        "RequireClientCert",
        "VerifyClientCertIfGiven",
        "RequireAndVerifyClientCert",
    ] = "NoClientCert"
    client_allowed_sans: frozenset[Text] = frozenset()
    min_version: Version = "TLS12"
    max_version: Version = "TLS13"
    cipher_suites: tuple[Annotated[Text, AfterValidator(_cipher)], ...] = ()
    prefer_server_cipher_suites: bool = True
    curve_preferences: tuple[Literal["CurveP256", "CurveP384", "CurveP521", "X25519", "X25519MLKEM768"], ...] = ()

    @property
    def verifies_clients(self) -> bool:
        return "Verify" in self.client_auth_type

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        for name in "cert", "key", "client_ca":
            inline, file = getattr(self, name), getattr(self, f"{name}_file")
            if inline and file:
                raise problem_at([name], f"give {name} or {name}_file, not both")
            if not (inline or file or name == "client_ca"):
                raise problem_at([f"{name}_file"], f"is required, unless {name} holds the PEM text")
        if self.client_auth_type in {"RequireAnyClientCert", "RequireClientCert"}:
            cause = "a certificate cannot be required without being verified here; use RequireAndVerifyClientCert"
            raise problem_at(["client_auth_type"], cause)
        for name in "client_ca", "client_ca_file", "client_allowed_sans":
            if getattr(self, name) and not self.verifies_clients:
                raise problem_at([name], "would check nobody; set client_auth_type to RequireAndVerifyClientCert")
        if self.max_version < max(self.min_version, "TLS12"):
            raise problem_at(["max_version"], "must be at least min_version, and TLS12")
        if self.curve_preferences and not CURVES.keys() & set(self.curve_preferences):
            raise problem_at(["curve_preferences"], f"needs one of {', '.join(CURVES)}")
        if self.cipher_suites and self.max_version == "TLS12" and not any(map(CIPHERS.get, self.cipher_suites)):
            raise problem_at(["cipher_suites"], "has no suite for TLS12")
        return self


class HttpServer(_ToolkitSection):
    http2: bool = False
    headers: dict[Text, Text] = Field(default={})

    @model_validator(mode="after")
    def _known_headers(self) -> Self:
        for name, value in self.headers.items():
            if name not in _HEADERS:
                raise problem_at(["headers", name], f"cannot be set; the headers are {', '.join(_HEADERS)}")
            if not re.fullmatch(r"[ -~]*", value):
                raise problem_at(["headers", name], "expected one line of ASCII")
            if value and (allowed := _HEADERS[name]) and value.lower() not in allowed:
                raise problem_at(["headers", name], f"expected {' or '.join(sorted(allowed))}")
        return self


class RequestRate(_ToolkitSection):
    interval: Delay = 0.0
    burst: Whole = 0

    @model_validator(mode="after")
    def _lets_something_in(self) -> Self:
        if self.interval and not self.burst:
            raise problem_at(["burst"], "must be at least 1, or no request would be served")
        return self


class WebFile(_ToolkitSection):
    tls_server_config: TlsServer | None = None
    http_server_config: HttpServer = HttpServer()
    basic_auth_users: dict[Name, Annotated[Text, AfterValidator(_bcrypt_hash)]] = Field(default={})
    rate_limit: RequestRate = RequestRate()
