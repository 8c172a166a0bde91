"""Captions videos, where the config asks for it."""

from gist_data.display.progress import warn
from gist_data.errors import GistError, RequestFailedError
from gist_data.pipeline.stage import Stage, StageInputs
from gist_data.pipeline.store import Summary


def _compute(inputs: StageInputs) -> Summary:
    if not inputs.config.captions:
        return {}
    from gist_data.captions.videos import caption_videos  # PyAV is slow to import

    run = caption_videos(inputs.config.captions, inputs.folder / "captions.jsonl")
    for name, cause in run.broken.items():
        warn(f"{name} is left out: {cause}.")
    if run.failed:
        raise RequestFailedError(
            f"{len(run.failed):,} videos got no caption ({min(run.failed.values())}). Build again to retry them."
        )
    if not run.captioned:
        raise GistError("No video could be decoded. Check captions.videos.")
    return {"captions": run.captioned, "broken": len(run.broken)}


def _frames(inputs: StageInputs) -> int | None:
    return inputs.config.captions.frames if inputs.config.captions else None


STAGE = Stage(
    name="captions",
    group="sources",
    description="Captions from a vision model. Only with a [captions] section.",
    compute=_compute,
    raw_files=lambda config: ("videos",),
    files=lambda inputs, summary: [str(inputs.folder / "captions.jsonl")] if summary else [],
    settings=("captions",),
    also_depends_on=_frames,
    is_used=lambda config: bool(config.captions),
    asks_an_llm=lambda config: bool(config.captions),
    row_count_name="captions",
    columns={"video_id": "VARCHAR", "caption": "VARCHAR", "hashtags": "VARCHAR[]"},
)
