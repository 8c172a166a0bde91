"""What a project's fits have spent, and the fits themselves. Neither can be computed again."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gist_data.display.progress import warn
from gist_data.pipeline.project import Project
from gist_data.storage.files import digest, read_json, read_versioned, write_json, write_text

LEDGER_FORMAT, FIT_FORMAT = 1, 1


class StoredFit(BaseModel):
    """One part of a fit. `settings` and `log` are digests of all that it was measured from."""

    format_version: int = FIT_FORMAT
    part: str
    settings: str
    log: str
    rho: float
    noisy: dict[str, Any]

    @property
    def id(self) -> str:
        """Of the noisy figures alone, so that it may be published."""
        return digest(self.part, self.noisy)[:16]

    @classmethod
    def read(cls, path: Path) -> "StoredFit":
        return cls.model_validate(read_versioned(path, newest=FIT_FORMAT))

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json() + "\n")


class Ledger:
    """`charges` has each fit's ρ by its id. Fits, records and releases repeat them, to restore any that is lost."""

    def __init__(self, project: Project) -> None:
        self._project, self._path, self._fits = project, project.private / "ledger.json", project.private / "fits"
        stored = read_versioned(self._path, newest=LEDGER_FORMAT)["charges"] if self._path.exists() else {}
        self.charges: dict[str, float] = stored
        if lost := {name: rho for name, rho in self._charges_elsewhere().items() if name not in stored}:
            warn(
                f"The ledger {self._path} was lost or out of date: it lacked {len(lost)} of the charges that stored "
                "fits, records and releases show. They are restored. If fits were deleted too, the total is too low: "
                "restore .gist from a backup."
            )
            self._add(lost)

    def find(self, part: str, settings: str, log: str) -> StoredFit | None:
        path = next(self._fits.glob(f"{digest(part, settings, log)[:32]}-*.json"), None)
        return StoredFit.read(path) if path else None

    def charge(self, fit: StoredFit) -> None:
        """The fit is stored first, in a file whose name holds the charge. So a crash loses neither."""
        fit.write(self._fits / f"{digest(fit.part, fit.settings, fit.log)[:32]}-{fit.id}-{fit.rho.hex()}.json")
        self._add({fit.id: fit.rho})

    def _add(self, charges: dict[str, float]) -> None:
        self.charges |= charges
        write_json(self._path, {"format_version": LEDGER_FORMAT, "charges": self.charges})

    def _charges_elsewhere(self) -> dict[str, float]:
        names = (path.stem.split("-", 2) for path in self._fits.glob("[!.]*-*-*.json"))
        found = {name: float.fromhex(rho) for _, name, rho in names}
        for path in self._project.records.parent.glob("*/[!.]*/record.json"):
            found |= read_json(path).get("charges", {})
        for path in self._project.config_path.parent.glob("releases/*/[!.]*/audit.json"):
            found |= read_json(path).get("privacy", {}).get("charges", {})
        return found
