"""The rules on imports, which pyproject.toml states."""

from importlinter.cli import lint_imports

from tests.support.commands import ROOT


def test_no_import_goes_upward_or_in_a_circle(capsys):
    status = lint_imports(str(ROOT / "pyproject.toml"), no_cache=True)
    assert status == 0, capsys.readouterr().out
