"""`gist.toml`: every setting, its default and its bounds. `make docs` writes docs/config.md from these models."""

from gist_data.config.base import Section, validated
from gist_data.config.endpoints import Endpoint, ExtraBody, Headers
from gist_data.config.labels import (
    AFRESH,
    DEFAULT_EMBEDDING_MODEL,
    LABELLING_EMBEDDING_MODEL,
    MAX_CATEGORIES,
    MAX_LABEL_CHARACTERS,
    MULTILINGUAL_EMBEDDING_MODEL,
    Embedding,
    LabelSource,
    TaxonomySettings,
)
from gist_data.config.project import CONFIG_FORMAT, Config, Engine, load_config
from gist_data.config.sources import MAX_SEGMENTS, Captions, Source
from gist_data.config.standing import StandingModel
from gist_data.config.synthesis import Cohorts, Privacy, Splits, Window

__all__ = [
    "AFRESH",
    "CONFIG_FORMAT",
    "DEFAULT_EMBEDDING_MODEL",
    "LABELLING_EMBEDDING_MODEL",
    "MAX_CATEGORIES",
    "MAX_LABEL_CHARACTERS",
    "MAX_SEGMENTS",
    "MULTILINGUAL_EMBEDDING_MODEL",
    "Captions",
    "Cohorts",
    "Config",
    "Embedding",
    "Endpoint",
    "Engine",
    "ExtraBody",
    "Headers",
    "LabelSource",
    "Privacy",
    "Section",
    "Source",
    "Splits",
    "StandingModel",
    "TaxonomySettings",
    "Window",
    "load_config",
    "validated",
]
