"""Each model's scores over a project's releases, and how each differs from the one before."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

from gist_data.monitoring.budget import budget_of
from gist_data.monitoring.change import Change, change_of
from gist_data.monitoring.points import Point, ScoredRelease, is_baseline
from gist_data.project.folders import Project
from gist_data.project.versions import versions_in_time
from gist_data.release.diff import changes, diff

TREND_FORMAT = 1


class Trend:
    """It reads only the results and the releases that it is asked about."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.releases = {version: ScoredRelease(project, version) for version in versions_in_time(project)}
        self._obstacles: dict[tuple[str, str], str | None] = {}

    @cached_property
    def lines(self) -> dict[str, list[Point]]:
        """Returns each name's points, oldest first. The config's models come first, and the baselines last."""
        lines: dict[str, list[Point]] = {model.name: [] for model in self.project.config.models}
        for release in self.releases.values():
            for name, point in release.points.items():
                lines.setdefault(name, []).append(point)
        baselines = sorted(filter(is_baseline, lines))
        return {name: lines[name] for name in [*(name for name in lines if name not in baselines), *baselines]}

    def change(self, name: str, version: str) -> Change | None:
        """Compares with the last earlier release on which the name has a score, if there is one."""
        versions, after = list(self.releases), self.releases[version]
        earlier = (self.releases[other] for other in reversed(versions[: versions.index(version)]))
        before = next((release for release in earlier if name in release.points), None)
        if before is None or name not in after.points:
            return None
        old, new = before.points[name], after.points[name]
        if reason := self._obstacle(before, after):
            return Change(old.version, "not_comparable", reason)
        if differing := dict.fromkeys(setting.partition(".")[0] for setting in changes(old.measure, new.measure)):
            reason = f"It was measured in another way than on {old.version}: its {' and '.join(differing)} changed."
            return Change(old.version, "not_comparable", reason)
        if is_baseline(name):
            return None
        return change_of(old, new, before.baselines_beside(old), after.baselines_beside(new))

    @cached_property
    def document(self) -> dict[str, Any]:
        return {
            "format_version": TREND_FORMAT,
            "name": self.project.config.name,
            "versions": list(self.releases),
            "models": {name: [self.entry(name, point) for point in points] for name, points in self.lines.items()},
            "budget": budget_of(self.project),
        }

    def entry(self, name: str, point: Point) -> dict[str, Any]:
        change = self.change(name, point.version)
        return {
            "version": point.version,
            "score": point.score,
            "score_interval": point.interval,
            "histories": point.histories,
            "setup": point.setup,
            "segments": point.segments,
            "change": asdict(change) if change else None,
        }

    def _obstacle(self, before: ScoredRelease, after: ScoredRelease) -> str | None:
        """Returns what `diff` gives as the reason that the two cannot be compared, or None if they can."""
        pair = before.version, after.version
        if pair not in self._obstacles:
            assert before.release and after.release  # or they would have no points
            found = diff(before.release, after.release)
            self._obstacles[pair] = None if found["comparable"] else found["reason"]
        return self._obstacles[pair]
