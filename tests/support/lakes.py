"""Writes small lake tables, and skips the test where their libraries are not installed."""

import pyarrow as pa
import pytest


def write_delta(folder, rows, **options):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(folder, pa.table(rows), **options)
    return deltalake.DeltaTable(folder)


def write_iceberg(folder, rows, properties=None, **_):
    catalog = pytest.importorskip("pyiceberg.catalog.sql").SqlCatalog(
        "c", uri="sqlite://", warehouse=str(folder.parent)
    )
    catalog.create_namespace("n")
    table = catalog.create_table("n.t", pa.table(rows).schema, location=str(folder), properties=properties or {})
    table.append(pa.table(rows))
    return table
