"""What `--real` asks for, and what it refuses before it reads the log. Light on imports."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gist_data.errors import GistError
from gist_data.evaluation.profilers.choice import Source, is_chat_model
from gist_data.evaluation.settings import Settings

REAL_FOLDER = Path(".gist", "real")


@dataclass(frozen=True)
class Real:
    config: Path
    may_send: bool = False

    def folder(self, results: Path) -> Path:
        """Returns where the runs are stored. That is `results` only if it lies in the project's .gist/."""
        return results if self._is_private(results) else self.config.parent / REAL_FOLDER

    def check(self, data: Path, models: Mapping[str, Source], settings: Settings, out: Path | None) -> None:
        served = [name for name, source in models.items() if is_chat_model(name, source)]
        if settings.judge_model:
            served.append(f"The judge, {settings.judge_model},")
        if served and self.may_send is not True:
            raise GistError(
                f"{served[0]} would be sent your users' real histories: items' ids and texts, signals and times, "
                "without users' ids. Allow that with --send-real-histories, or use --function or a baseline."
            )
        if not data.is_dir():
            raise GistError("--real needs a release, whose control users it asks about. Name its folder.")
        if any(isinstance(source, Path) for source in models.values()):
            raise GistError("A file cannot answer for real users, whose ids are hidden. Use --function.")
        if settings.split not in ("test", "all"):
            raise GistError("Real users have no splits. Remove --split.")
        if out and not self._is_private(out):
            raise GistError(
                f"A run on real users says what each one likes, so it stays in {self.config.parent / REAL_FOLDER}. "
                "Remove --out, and compare the runs there by their --name."
            )

    def _is_private(self, path: Path) -> bool:
        return path.resolve().is_relative_to((self.config.parent / REAL_FOLDER).parent.resolve())
