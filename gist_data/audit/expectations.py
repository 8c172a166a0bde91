"""Runs the Great Expectations suites.

A suite sees a SQL summary that covers every row of its tables. A result is stored under the digest of the suite and of
that summary, so it vouches only for the very tables that it saw.
"""

import json
import logging
import re
import warnings
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gist_data.engine.warehouse import Warehouse
from gist_data.storage.files import bundled, digest

SUITES = ("events", "items", "taxonomy", "cohorts", "histories", "splits")
_TRACKED_LOGO = re.compile(r"<img[^>]*great-expectations-web-assets[^>]*>")  # its address reports each visit


@dataclass(frozen=True)
class SuiteResult:
    suite: str
    expectations: int
    failures: list[str]  # descriptions, never values


class Validator:
    def __init__(self, warehouse: Warehouse, data_docs: Path) -> None:
        self._warehouse = warehouse
        self._data_docs = data_docs
        self._has_new_results = False
        self.results: dict[str, SuiteResult] = {}  # of this build
        warehouse.rows(
            "create table if not exists suite_results (suite varchar primary key, digest varchar, result json)"
        )

    def validate(self, suite: str, summary: pd.DataFrame) -> SuiteResult:
        definition = (bundled("expectations") / f"{suite}.json").read_text(encoding="utf-8")
        seen = digest(definition, summary.to_csv())
        stored = self._warehouse.rows(
            "select result from suite_results where suite = $suite and digest = $seen", suite=suite, seen=seen
        )
        if stored:
            return self.results.setdefault(suite, SuiteResult(**json.loads(stored[0][0])))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # its dependencies warn about each other
            result = self._run(json.loads(definition), summary)
        self._warehouse.rows(
            "insert or replace into suite_results values ($suite, $seen, $result)",
            suite=suite,
            seen=seen,
            result=json.dumps(asdict(result)),
        )
        return self.results.setdefault(suite, result)

    def write_data_docs(self) -> None:
        if self._has_new_results:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._context.build_data_docs()
            for page in self._data_docs.rglob("*.html"):
                page.write_text(_TRACKED_LOGO.sub("", page.read_text(encoding="utf-8")), encoding="utf-8")
            self._has_new_results = False

    def _run(self, definition: dict[str, Any], summary: pd.DataFrame) -> SuiteResult:
        import great_expectations as gx

        context, name = self._context, definition["name"]
        for store in (context.validation_results_store, context.expectations_store):
            for key in store.list_keys():
                if key.to_tuple()[0] == name:
                    store.remove_key(key)
        suite = context.suites.add(gx.ExpectationSuite(name=name, expectations=definition["expectations"]))
        source = context.data_sources.add_or_update_pandas(name)
        batch = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe("summary")
        validation = context.validation_definitions.add_or_update(
            gx.ValidationDefinition(name=name, data=batch, suite=suite)
        )
        results = validation.run(batch_parameters={"dataframe": summary}, result_format="BASIC").results
        self._has_new_results = True
        failures = [
            # A crash also shows as a failure, but with no result.
            own.expectation_config.description + ("" if own.result else " (the check itself could not run)")
            for own in results
            if not own.success
        ]
        return SuiteResult(name, len(results), failures)

    @cached_property
    def _context(self) -> Any:
        import great_expectations as gx
        from great_expectations.data_context.types.base import (
            DataContextConfig,
            InMemoryStoreBackendDefaults,
            ProgressBarsConfig,
        )

        logging.getLogger("great_expectations").setLevel(logging.CRITICAL)
        site = {
            "class_name": "SiteBuilder",
            "show_how_to_buttons": False,
            "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(self._data_docs)},
            "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        }
        defaults = InMemoryStoreBackendDefaults()
        # Results and suites outlive the process, so the site also shows those that this build did not need to repeat.
        for store in (defaults.validation_results_store_name, defaults.expectations_store_name):
            folder = str(self._data_docs.with_name("expectation_stores") / store)
            defaults.stores[store]["store_backend"] = {
                "class_name": "TupleFilesystemStoreBackend",
                "base_directory": folder,
            }
        config = DataContextConfig(
            store_backend_defaults=defaults,
            data_docs_sites={"build": site},
            analytics_enabled=False,
            progress_bars=ProgressBarsConfig(globally=False),
        )
        return gx.get_context(project_config=config, mode="ephemeral")
