"""TLS and passwords for the listener, in the Prometheus ecosystem's web config format."""

import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NoReturn

from pydantic import AfterValidator, Field, ValidationError

from exporter.config.document import ConfigError, read_document, read_file
from exporter.config.fields import FilePath, Name, Section, Text

_TLS_VERSIONS = {"TLS12": ssl.TLSVersion.TLSv1_2, "TLS13": ssl.TLSVersion.TLSv1_3}


def _bcrypt_hash(text: str) -> str:
    salt, checksum = r"[./A-Za-z0-9]{21}[.Oeu]", r"[./A-Za-z0-9]{31}"
    if not re.fullmatch(rf"\$2[aby]\$(0[4-9]|1[0-6])\${salt}{checksum}", text):
        raise ValueError("expected a bcrypt hash of cost 4 to 16, as `htpasswd -nBC 10 USER` prints")
    return text


class _WebSection(Section):
    @classmethod
    def _hint_for_unknown(cls, key: str) -> str:
        return f"is not supported; the supported keys here are {', '.join(cls.model_fields)}"


class _TlsSection(_WebSection):
    cert_file: FilePath
    key_file: FilePath
    min_version: Literal["TLS12", "TLS13"] = "TLS12"


class _WebFile(_WebSection):
    tls_server_config: _TlsSection | None = None
    basic_auth_users: dict[Name, Annotated[Text, AfterValidator(_bcrypt_hash)]] = Field(default={}, min_length=1)


@dataclass(frozen=True)
class WebConfig:
    tls: ssl.SSLContext | None = None
    users: dict[str, str] = field(default_factory=dict, repr=False)


def load_web_config(path: Path, will_read: Callable[[Path], None]) -> WebConfig:
    will_read(path)
    document = read_document(path)
    try:
        # A section with nothing in it is a mistake here, and not a way to switch protection off.
        parsed = _WebFile.model_validate({key: value or {} for key, value in document.data.items()})
    except ValidationError as invalid:
        raise document.error(invalid) from None
    section = parsed.tls_server_config
    if section is None:
        if not parsed.basic_auth_users:
            # A file caught empty in mid-write must not open the listener to everyone.
            raise ConfigError(f"{path}: sets neither tls_server_config nor basic_auth_users")
        return WebConfig(None, parsed.basic_auth_users)

    cert_file, key_file = path.parent / section.cert_file, path.parent / section.key_file
    where = document.where(["tls_server_config"])

    def refuse_passphrase() -> NoReturn:
        raise ConfigError(f"{where}: key_file is protected by a passphrase, which is not supported")

    for file in cert_file, key_file:
        will_read(file)
        read_file(file)  # OpenSSL would not say which of the two it cannot open
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = _TLS_VERSIONS[section.min_version]
    try:
        context.load_cert_chain(cert_file, key_file, refuse_passphrase)
    except OSError:
        raise ConfigError(f"{where}: cert_file and key_file are not a matching PEM pair") from None
    return WebConfig(context, parsed.basic_auth_users)
