"""Every setting, with its default and its rules."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from exporter.config.addresses import is_loopback
from exporter.config.fields import (
    BaseUrl,
    Duration,
    FilePath,
    Interval,
    LabelName,
    Listen,
    Lowered,
    Name,
    Positive,
    Section,
    Toolset,
    VariableName,
    Whole,
)
from exporter.config.limits import Limits
from exporter.upstream.index.parsing import IndexFields

ENV_PREFIX = "CORESPEED_EXPORTER_"


class Source(StrEnum):
    CONNECTORS = "connectors"
    TOOLS = "tools"


class Shard(Section):
    index: Whole = 0
    count: Positive = 1

    @model_validator(mode="after")
    def _index_below_count(self) -> Self:
        if self.index >= self.count:
            raise ValueError("index counts from 0, so it must be less than count")
        return self


class Expect(Section):
    present: frozenset[Toolset] = frozenset()
    absent: frozenset[Toolset] = frozenset()

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        if both := self.present & self.absent:
            raise ValueError(f"{min(both)} cannot be both present and absent")
        return self


class Probe(Section):
    name: Name
    tool: Name = Field(repr=False)
    arguments: dict[str, JsonValue] = Field(default={}, repr=False)
    interval: Interval = 900.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.tool.isascii() or " " in self.tool:
            raise ValueError("tool must be ASCII with no spaces, as MCP's tool names are")
        if self.name == self.tool:
            raise ValueError("name becomes a label, so it must differ from tool")
        return self


class Watch(Section):
    """What a listed principal and a key folder have in common."""

    org: Name = "default"
    labels: dict[LabelName, Name] = Field(default={})
    expect: Expect = Expect()
    sources: frozenset[Source] = frozenset(Source)

    @model_validator(mode="after")
    def _sources_cover_the_rest(self) -> Self:
        if not self.sources:
            raise ValueError("sources needs connectors, tools or both")
        if Source.TOOLS not in self.sources and (self.expect.present or self.expect.absent):
            raise ValueError("expect needs tools among the sources")
        return self


class KeyDir(Watch):
    path: FilePath


class PrincipalEntry(Watch):
    name: Name
    api_key_file: FilePath | None = None
    api_key_env: VariableName | None = None
    base_url: BaseUrl | None = None
    probes: tuple[Probe, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.api_key_file and self.api_key_env:
            raise ValueError("give api_key_file or api_key_env, not both")
        if not (self.api_key_file or self.api_key_env or self.base_url):
            raise ValueError("needs api_key_file or api_key_env")
        if self.probes and Source.TOOLS not in self.sources:
            raise ValueError("probes needs tools among the sources")
        _refuse_repeats("probes", (probe.name for probe in self.probes))
        return self


class Settings(Section, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    base_url: BaseUrl = "https://api.corespeed.io"
    allow_http: bool = False
    listen: Listen = "127.0.0.1:19877"
    web_config_file: FilePath | None = None
    interval: Interval = 60.0
    tools_interval: Interval | None = None
    timeout: Duration = 20.0
    stale_after: Duration | None = None
    concurrency: Annotated[Positive, Field(le=1024)] = 32
    account_labels: Annotated[Literal["alias", "hash"], Lowered] = "alias"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Lowered] = "info"
    log_format: Annotated[Literal["auto", "console", "json"], Lowered] = "auto"
    index_fields: IndexFields = IndexFields()
    limits: Limits = Limits()
    shard: Shard = Shard()
    principals: tuple[PrincipalEntry, ...] = ()
    key_dirs: tuple[KeyDir, ...] = ()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.grace < 2 * self.interval:
            raise ValueError("stale_after must be at least twice interval")
        if self.interval_of(Source.TOOLS) < self.interval:
            raise ValueError("tools_interval must be at least interval")
        urls = {f"principals[{i}].base_url": entry.base_url for i, entry in enumerate(self.principals)}
        for key, url in {"base_url": self.base_url, **urls}.items():
            if url and url.startswith("http:") and not (self.allow_http or is_loopback(url)):
                raise ValueError(f"{key} is plain http to another host; use https, or set allow_http: true")
        _refuse_repeats("principals", (entry.name for entry in self.principals))
        return self

    @property
    def grace(self) -> float:
        """`stale_after`, or its default."""
        return self.stale_after or 5 * self.interval

    def interval_of(self, source: Source) -> float:
        return (self.tools_interval if source is Source.TOOLS else None) or self.interval

    def lifetime_of(self, source: Source) -> float:
        """A list that is read less often lasts longer by the difference, so it gets as many retries."""
        return self.grace + self.interval_of(source) - self.interval


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f"{times} {what} have the name {name}")
