"""Runs Great Expectations suites, and keeps their Data Docs.

A result is stored under the digest of the suite and of its table, so it vouches only for the very rows that it saw.
"""

import json
import logging
import warnings
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gist_data.audit.data_docs import finish_site, name_of
from gist_data.engine.warehouse import Warehouse
from gist_data.errors import GistError
from gist_data.storage.files import digest, read_json

_RESULTS_STORE = "validation_results_store"


@dataclass(frozen=True)
class SuiteResult:
    suite: str
    expectations: int
    failures: list[str]  # descriptions, never values


class Validator:
    def __init__(self, warehouse: Warehouse, data_docs: Path) -> None:
        self._warehouse = warehouse
        self._data_docs, self._stores = data_docs, data_docs.with_name("expectation_stores")
        self._has_new_results = False
        self.results: dict[str, list[SuiteResult]] = {}  # what this build has checked already
        warehouse.rows(
            "create table if not exists suite_results (suite varchar primary key, digest varchar, result json)"
        )

    def validate(self, name: str, path: Path, table: pd.DataFrame, parameters: dict[str, Any]) -> SuiteResult:
        """`path` holds the suite as JSON, and `parameters` the values that it names with $PARAMETER."""
        definition = read_json(path)
        seen = digest(definition, table.to_csv(), parameters)
        stored = self._warehouse.rows(
            "select result from suite_results where suite = $suite and digest = $seen", suite=name, seen=seen
        )
        if stored:
            return SuiteResult(**json.loads(stored[0][0]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # its dependencies warn about each other
            result = self._run(self._add_suite(name, definition, path), table, parameters)
        self._warehouse.rows(
            "insert or replace into suite_results values ($suite, $seen, $result)",
            suite=name,
            seen=seen,
            result=json.dumps(asdict(result)),
        )
        return result

    def write_data_docs(self) -> None:
        if not self._has_new_results:
            return
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._context.build_data_docs()
        finish_site(self._data_docs, self._stores / _RESULTS_STORE)
        self._has_new_results = False

    def _add_suite(self, name: str, definition: Any, path: Path) -> Any:
        """It takes the place of the suite of that name, and of its results."""
        import great_expectations as gx
        from great_expectations.exceptions import GreatExpectationsError
        from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

        context = self._context
        for store in (context.validation_results_store, context.expectations_store):
            for key in store.list_keys():
                if key.to_tuple()[0] == name:
                    store.remove_key(key)
        if not (isinstance(definition, dict) and definition.get("expectations")):
            raise GistError(f'{path} has no "expectations". Write it as a suite\'s to_json_dict() gives it.')
        try:
            # A suite would pass over an expectation that it cannot read, so each is read first. Its id is not ours.
            expectations = [
                ExpectationConfiguration(**expectation | {"id": None}).to_domain_obj()
                for expectation in definition["expectations"]
            ]
            return context.suites.add(gx.ExpectationSuite(name=name, expectations=expectations))
        except (GreatExpectationsError, LookupError, TypeError, ValueError) as error:
            raise GistError(f"Great Expectations cannot read {path}: {' '.join(str(error).split())}") from None

    def _run(self, suite: Any, table: pd.DataFrame, parameters: dict[str, Any]) -> SuiteResult:
        import great_expectations as gx

        source = self._context.data_sources.add_or_update_pandas(suite.name)
        batch = source.add_dataframe_asset(suite.name).add_batch_definition_whole_dataframe("table")
        validation = self._context.validation_definitions.add_or_update(
            gx.ValidationDefinition(name=suite.name, data=batch, suite=suite)
        )
        results = validation.run(
            batch_parameters={"dataframe": table}, expectation_parameters=parameters, result_format="BASIC"
        ).results
        self._has_new_results = True
        failures = [_describe(result, list(table)) for result in results if not result.success]
        return SuiteResult(suite.name, len(results), failures)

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
        for store in (_RESULTS_STORE, defaults.expectations_store_name):
            folder = str(self._stores / store)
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


def _describe(result: Any, columns: list[str]) -> str:
    """A failed expectation, without any value of its table."""
    expectation = result.expectation_config
    column = expectation.kwargs.get("column")
    description = name_of(expectation.description, expectation.type, column)
    if column and column not in columns:
        return f"{description} (the table's columns are {', '.join(columns)})"
    if not result.result:  # a crash also shows as a failure, but with no result
        return f"{description} (the check itself could not run)"
    return description
