"""`caption`."""

from pathlib import Path
from typing import Annotated

import typer

from gist_data.cli.common import ApiKeyEnv, AsJson, ExtraBody, Headers, System, Timeout, show, show_json
from gist_data.display.progress import warn
from gist_data.errors import GistError


def caption(
    videos: Annotated[str, typer.Argument(help="A video, a folder of videos or a quoted glob.", show_default=False)],
    model: Annotated[str, typer.Option(help="The name of a vision model.", show_default=False)],
    base_url: Annotated[
        str, typer.Option(envvar="OPENAI_BASE_URL", help="The model's OpenAI-compatible API.", show_default=False)
    ],
    api_key_env: ApiKeyEnv = None,
    out: Annotated[
        Path, typer.Option(help="The JSON Lines file to write, with video_id, caption and hashtags.")
    ] = Path("captions.jsonl"),
    frames: Annotated[int, typer.Option(help="How many frames of each video are described.")] = 4,
    concurrency: Annotated[int, typer.Option(help="How many videos are captioned at a time.")] = 4,
    timeout: Timeout = 300,
    max_tokens: Annotated[
        int | None, typer.Option(help="The most tokens in a reply. [default: 120, or 4000 for a model that reasons]")
    ] = None,
    system: System = None,
    extra_body: ExtraBody = None,
    headers: Headers = None,
    as_json: AsJson = False,
) -> None:
    """Caption videos with a vision model. If it stops, run it again to resume."""
    from gist_data.captions.videos import caption_videos
    from gist_data.config import Captions, validated

    given: dict[str, object] = {
        "videos": videos,
        "model": model,
        "base_url": base_url,
        "api_key_env": api_key_env,
        "frames": frames,
        "concurrency": concurrency,
        "timeout": timeout,
        "max_tokens": max_tokens,
        "system": str(system) if system else None,
        "extra_body": extra_body or {},
        "headers": headers or {},
    }
    run = caption_videos(validated(Captions, given, origin="caption"), out)
    for name, cause in run.broken.items():
        warn(f"{name} is left out: {cause}.")
    for name, cause in run.failed.items():
        warn(f"{name} has no caption yet: {cause}. Run the command again.")
    if not run.captioned and not run.failed:
        raise GistError("No video could be decoded. Check the files.")
    if as_json:
        show_json({"out": out, **vars(run)})
    elif run.captioned:
        show(
            f"Wrote {run.captioned:,} captions to {out}. "
            'Under [items], set path to it, id = "video_id" and text = ["caption"].'
        )
    raise typer.Exit(1 if run.failed else 0)
