"""The callers to poll as: those the settings list, and one for each file in a key folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from exporter.config.addresses import is_loopback, same_origin
from exporter.config.fields import check_name
from exporter.config.loading import Config
from exporter.config.settings import Expect, KeyDir, Probe, Shard, Source, Watch
from exporter.text import digest


@dataclass(frozen=True, slots=True)
class Access:
    """How a principal reaches its server. What was read holds only while this stays the same."""

    base_url: str
    key_file: Path | None
    key_variable: str | None
    sources: frozenset[Source]
    on_corespeed: bool = True
    may_send_api_key: bool = True


@dataclass(frozen=True, slots=True)
class Principal:
    name: str
    org: str
    access: Access
    labels: dict[str, str]
    expect: Expect
    probes: tuple[Probe, ...] = ()

    @property
    def digest(self) -> int:
        return digest(f"{self.org}\0{self.name}")

    def belongs_to(self, shard: Shard) -> bool:
        return self.digest % shard.count == shard.index


@dataclass(frozen=True)
class Scan:
    principals: list[Principal]
    unreadable: dict[Path, str]
    warnings: list[str]


class Roster:
    """Remembers each folder's last listing, so that an unreadable folder keeps its principals."""

    def __init__(self) -> None:
        self._listings: dict[Path, list[str]] = {}

    def scan(self, config: Config) -> Scan:
        scan = Scan(_listed(config), {}, [])
        taken = {principal.name for principal in scan.principals}
        for key_dir in config.settings.key_dirs:
            folder = config.folder / key_dir.path
            try:
                self._listings[folder] = _key_files(folder)
            except OSError as error:
                scan.unreadable[folder] = f"key folder {folder}: {error.strerror}"
            before = len(scan.principals)
            for name in self._listings.get(folder, []):
                if objection := _objection_to(name, taken):
                    scan.warnings.append(f"key folder {folder}: skipped a file whose name {objection}")
                else:
                    taken.add(name)
                    scan.principals.append(_from_folder(config, key_dir, folder, name))
            if len(scan.principals) == before:
                scan.warnings.append(f"key folder {folder} yields no principal")
        return scan


def _key_files(folder: Path) -> list[str]:
    # A dangling link counts: its principal is then unreadable, not gone.
    with os.scandir(folder) as entries:
        return sorted(
            entry.name
            for entry in entries
            if not entry.name.startswith(".") and not os.path.isdir(entry)  # noqa: PTH112 - never raises
        )


def _objection_to(name: str, taken: set[str]) -> str | None:
    try:
        check_name(name)
    except ValueError as error:
        return f"cannot name a principal: {error}"
    return f"is taken by another principal: {name}" if name in taken else None


def _listed(config: Config) -> list[Principal]:
    principals = []
    for entry in config.settings.principals:
        on_corespeed = entry.base_url is None or same_origin(entry.base_url, config.settings.base_url)
        base_url = entry.base_url or config.settings.base_url
        access = Access(
            base_url,
            config.folder / entry.api_key_file if entry.api_key_file else None,
            entry.api_key_env,
            entry.sources,
            on_corespeed=on_corespeed,
            may_send_api_key=on_corespeed or is_loopback(base_url),
        )
        principals.append(_principal(entry.name, entry, access, entry.probes))
    return principals


def _from_folder(config: Config, key_dir: KeyDir, folder: Path, name: str) -> Principal:
    return _principal(name, key_dir, Access(config.settings.base_url, folder / name, None, key_dir.sources))


def _principal(name: str, watch: Watch, access: Access, probes: tuple[Probe, ...] = ()) -> Principal:
    return Principal(name, watch.org, access, watch.labels, watch.expect, probes)
