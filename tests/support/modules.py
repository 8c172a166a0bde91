"""A user's own modules, in a working folder."""

import sys
import textwrap
from pathlib import Path

from tests.support.commands import ROOT

TINY_RELEASE = ROOT / "tests/fixtures/v2/guarantee/releases/tiny/1.0.0"


def write_module(name, source):
    """Writes the module in the working folder, and forgets the one of that name, as a new process would."""
    path = Path(name.replace(".", "/") + ".py")
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(source))
    forget_modules(Path.cwd())


def forget_modules(folder):
    for name, module in list(sys.modules.items()):
        places = [vars(module).get("__file__") or "", *getattr(vars(module).get("__path__"), "_path", ())]
        if any(place.startswith(str(folder)) for place in places):
            del sys.modules[name]
