"""Settings, from `ESTIMAND_*` environment variables. docs/operation.md explains each."""

from pathlib import Path
from typing import Literal, Self

from platformdirs import user_data_path
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ESTIMAND_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: PositiveInt = 1
    data_dir: Path = Field(default_factory=lambda: user_data_path("estimand", appauthor=False))
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    api_keys: SecretStr = SecretStr("")
    access_control: Literal["on", "off"] = "on"
    cors_origins: str = ""
    allowed_hosts: str = ""

    database_url: str | None = Field(default=None, repr=False)
    dask_scheduler: str | None = None
    job_workers: PositiveInt | None = None

    max_body_bytes: PositiveInt = 4 * 2**30
    max_rows: PositiveInt = 100_000_000
    max_columns: PositiveInt = 20_000
    max_json_nesting: PositiveInt = 32
    max_design_cells: PositiveInt = 500_000_000
    max_design_columns: PositiveInt = 5_000
    max_formula_nesting: PositiveInt = Field(default=100, le=150)
    max_request_seconds: PositiveFloat = 300
    max_memory_bytes: PositiveInt | None = None
    max_queue_seconds: NonNegativeFloat = 30
    max_idle_seconds: PositiveFloat = 30
    max_simulation_work: PositiveInt = 200_000_000_000
    max_batch_fits: PositiveInt = 2_000_000
    max_job_seconds: PositiveFloat = 86_400
    max_queued_jobs: PositiveInt = 100
    max_stored_bytes: PositiveInt = 100 * 2**30

    @property
    def key_entries(self) -> list[str]:
        return _items(self.api_keys.get_secret_value())

    @property
    def origins(self) -> list[str]:
        return [origin.rstrip("/") for origin in _items(self.cors_origins.lower())]

    @property
    def hosts(self) -> list[str]:
        return _items(self.allowed_hosts.lower())

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, given: object) -> object:
        """Kubernetes sets ESTIMAND_PORT to the address of a Service that is named estimand."""
        return cls.model_fields["port"].default if isinstance(given, str) and "://" in given else given

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if self.api_keys.get_secret_value() and not self.key_entries:
            raise ValueError("ESTIMAND_API_KEYS holds no key. Give one, or unset it")
        if self.key_entries and self.access_control == "off":
            raise ValueError("ESTIMAND_API_KEYS is set while ESTIMAND_ACCESS_CONTROL is off. Unset one")
        if "*" in self.origins and not self.key_entries:
            raise ValueError("ESTIMAND_CORS_ORIGINS=* would let any page read the data. List origins, or set API keys")
        return self


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
