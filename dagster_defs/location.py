"""The code location that workspace.yaml names. GIST_DATA_CONFIG says which project it serves."""

import os
from pathlib import Path

import dagster as dg

from dagster_defs.factory import named_definitions
from gist_data.config import load_config

_path = Path(os.environ.get("GIST_DATA_CONFIG", "gist.toml")).absolute()
_config = load_config(_path) if _path.exists() else None

defs = dg.Definitions.merge(named_definitions(_config, _path), dg.Definitions(executor=dg.in_process_executor))
