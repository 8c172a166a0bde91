"""Captions videos, where the config asks for it."""

from typing import Any

from gist_data.display.progress import warn
from gist_data.errors import GistError, RequestFailedError
from gist_data.pipeline.build import Build
from gist_data.pipeline.stage import Facts, Stage, model_of


def _settings(build: Build) -> Any:
    captions = build.config.captions
    return captions and (model_of(captions), captions.frames)


def _compute(build: Build) -> Facts:
    if not build.config.captions:
        return {}
    from gist_data.sources.captions import caption_videos  # PyAV is slow to import

    run = caption_videos(build.config.captions, build.project.work / "captions.jsonl")
    for name, cause in run.broken.items():
        warn(f"{name} is left out: {cause}.")
    if run.failed:
        raise RequestFailedError(
            f"{len(run.failed):,} videos got no caption ({min(run.failed.values())}). Build again to retry them."
        )
    if not run.captioned:
        raise GistError("No video could be decoded. Check captions.videos.")
    return {"captions": run.captioned, "broken": len(run.broken)}


STAGE = Stage(
    name="captions",
    asset="captions",
    group="sources",
    description="Captions from a vision model. Only with a [captions] section.",
    compute=_compute,
    raw_files=lambda config: ("videos",),
    files=lambda build, facts: [str(build.project.work / "captions.jsonl")] if facts else [],
    settings=_settings,
    is_optional=True,
    row_count_fact="captions",
    columns={"video_id": "VARCHAR", "caption": "VARCHAR", "hashtags": "VARCHAR[]"},
)
