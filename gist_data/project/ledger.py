"""What fits have spent, and the fits themselves. Neither can be computed again, and no damage may lower the total."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from pydantic import BaseModel, Field

from gist_data.config import Privacy
from gist_data.display.progress import warn
from gist_data.errors import GistError
from gist_data.project.fits import StoredFit
from gist_data.project.folders import Project
from gist_data.project.records import all_records
from gist_data.storage.files import digest, read_json, write_json
from gist_data.synthesis.measure.accounting import epsilon_of

LEDGER_FORMAT = 2

Charge = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]


class Spending(BaseModel):
    """Each fit's ρ by its id, and the strictest δ that any of them was made under."""

    charges: dict[str, Charge] = {}
    delta: float = Field(1.0, gt=0, le=1)

    def plus(self, other: "Spending") -> "Spending":
        """Merges two records of spending. Where two copies of a charge differ, the higher counts."""
        names = sorted(self.charges | other.charges)
        charges = {name: max(self.charges.get(name, 0), other.charges.get(name, 0)) for name in names}
        return Spending(charges=charges, delta=min(self.delta, other.delta))

    def epsilon(self, more_rho: float = 0) -> float:
        return epsilon_of(sum(self.charges.values()) + more_rho, self.delta)

    @property
    def checksum(self) -> str:
        return digest(self.charges, self.delta)[:16]


class Ledger:
    """The privacy budget that has been spent, and the fits that spent it.

    The project keeps its own copy of a shared ledger. Fits, records and releases repeat the charges, to restore them.
    """

    def __init__(self, project: Project) -> None:
        self._project, self._fits = project, project.private / "fits"
        local, shared = project.private / "ledger.json", project.config.privacy.ledger
        self._path = Path(shared or local)
        self._copies = list(dict.fromkeys([self._path, local]))
        if "://" in (shared or "") or not self._path.parent.is_dir() or self._path.is_dir():
            raise GistError(
                f"privacy.ledger must name a file in a folder that exists, and {shared} does not. "
                "Create or mount the folder, and add a name such as ledger.json."
            )
        self.spending = Spending()
        with self.locked():
            pass  # taking the lock reads the ledger, and mends it

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other projects from spending while the block runs, and brings `spending` up to date."""
        with FileLock(f"{self._path}.lock"):
            elsewhere = self._spending_elsewhere()
            copies = [_read(path, elsewhere) for path in self._copies]
            stored = copies[0].plus(copies[-1])
            lost = elsewhere.charges.keys() - stored.charges.keys()
            if lost:
                warn(
                    f"The ledger {self._path} was lost or out of date: it lacked {len(lost)} of the charges that "
                    "stored fits, records and releases show. They are restored. If fits were deleted too, the total "
                    "is too low: restore the ledger from a backup."
                )
            self.spending = stored.plus(elsewhere)
            if any(copy != self.spending for copy in copies):
                self._write()
            yield

    def find(self, part: str, settings: str, log: str) -> StoredFit | None:
        path = next(self._fits.glob(f"{digest(part, settings, log)[:32]}-*.json"), None)
        return StoredFit.read(path) if path else None

    def charge(self, fit: StoredFit, delta: float) -> None:
        """Stores a fit and charges it to the ledger, which must be locked.

        The fit is stored first, in a file whose name holds the charge, so a crash loses neither.
        """
        name = f"{digest(fit.part, fit.settings, fit.log)[:32]}-{fit.id}-{fit.rho.hex()}_{delta.hex()}.json"
        fit.write(self._fits / name)
        self.spending = self.spending.plus(Spending(charges={fit.id: fit.rho}, delta=delta))
        self._write()

    def _write(self) -> None:
        document = {"format_version": LEDGER_FORMAT, **self.spending.model_dump(), "checksum": self.spending.checksum}
        for path in self._copies:
            write_json(path, document)

    def _spending_elsewhere(self) -> Spending:
        """Collects the charges that the project's records, releases and stored fits show."""
        found = Spending()
        for record in all_records(self._project, of_every_name=True):
            if record.has_guarantee:
                found = found.plus(Spending(charges=record.charges, delta=record.total_delta))
        for path in self._project.config_path.parent.glob("releases/*/[!.]*/audit.json"):
            with _damage_explained(path, "Restore the release, or move it away."):
                privacy = read_json(path)["privacy"]
                if "charges" in privacy:
                    total_delta = privacy.get("total_delta", privacy["delta"])
                    found = found.plus(Spending(charges=privacy["charges"], delta=total_delta))
        for path in self._fits.glob("[!.]*-*-*.json"):
            with _damage_explained(path, "Give it back its name, or move it away."):
                _, name, charge = path.stem.split("-", 2)
                rho, _, delta = charge.partition("_")
                fits_delta = float.fromhex(delta) if delta else _delta_of_format_1([name], found)
                found = found.plus(Spending(charges={name: float.fromhex(rho)}, delta=fits_delta))
        return found


def _read(path: Path, elsewhere: Spending) -> Spending:
    if not path.exists():
        return Spending()
    fix = (
        "Restore it from a backup. If there is none and no other project shares it, move it away: it is then made "
        "again from this project's fits, records and releases."
    )
    with _damage_explained(path, fix):
        document: Any = json.loads(path.read_bytes())
        if document["format_version"] > LEDGER_FORMAT:
            raise GistError(f"{path} was written by a newer gist-data. Upgrade gist-data.")
        if document["format_version"] == 1:
            return Spending(charges=document["charges"], delta=_delta_of_format_1(document["charges"], elsewhere))
        spending = Spending(charges=document["charges"], delta=document["delta"])
        if spending.checksum != document["checksum"]:
            raise ValueError
        return spending


def _delta_of_format_1(names: Iterable[str], elsewhere: Spending) -> float:
    """Format 1 kept no δ. A charge that no record or release states one for is taken to have had the default."""
    return elsewhere.delta if elsewhere.charges.keys() >= set(names) else Privacy().delta


@contextmanager
def _damage_explained(path: Path, fix: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError):
        raise GistError(f"{path} is damaged, so the privacy budget that was spent is not known. {fix}") from None
