import base64
import io
import json

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from gist_data.captions.frames import sample_frames
from gist_data.captions.videos import find_videos
from gist_data.sources.locate import locate
from tests.support.chat_server import Refusal, completion
from tests.support.commands import gist, refusal
from tests.support.projects import build, write_config

SCENES = (
    "A chef fries onions in a pan.",
    "A striker scores a football goal.",
    "A kitten naps for ann@example.com today. It is",
)


def write_video(path, channel, shade=255, **tags):
    picture = np.zeros((32, 32, 3), np.uint8)
    picture[..., channel] = shade
    with av.open(path, "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream("mpeg4", rate=5, width=32, height=32)
        for _ in range(6):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())


@pytest.mark.parametrize(("ending", "codec"), [("ts", "libx264"), ("ts", "mpeg2video"), ("mp4", "libx264")])
def test_frames_are_spread_over_a_video_with_few_keyframes(tmp_path, ending, codec):
    with av.open(tmp_path / f"v.{ending}", "w") as container:
        stream = container.add_stream(codec, rate=25, width=64, height=64, options={"g": "40", "bf": "2"})
        for shade in range(0, 200, 2):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((64, 64, 3), shade, np.uint8))))
        container.mux(stream.encode())
    frames = sample_frames(*locate(str(tmp_path / f"v.{ending}"), "videos"), 4)
    assert [np.mean(Image.open(io.BytesIO(frame))) for frame in frames] == pytest.approx([24, 74, 124, 174], abs=5)


def test_a_latin_1_tag_and_a_name_with_parted_accents(tmp_path):
    write_video(path := tmp_path / "cafe\u0301.avi", 0, title="cafe au lait")
    path.write_bytes(path.read_bytes().replace(b"cafe au", "café au".encode("latin-1")))
    assert len(sample_frames(find_videos(str(tmp_path))["caf\u00e9"], 2)) == 2


def describe(request):
    url = request.prompt[0]["image_url"]["url"]
    return SCENES[np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))).sum(axis=(0, 1)).argmax()]


def caption(videos, url, out, *options):
    return gist("caption", videos, "--model", "eyes", "--base-url", url, "--out", out, *options)


@pytest.fixture
def videos(tmp_path):
    (folder := tmp_path / "videos").mkdir()
    for channel in range(3):
        write_video(folder / f"v{channel}.mp4", channel)
    return folder


def test_a_model_that_reasons_gets_room_to_answer_unless_it_is_capped(videos, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("GIST_DATA_CACHE", str(tmp_path / "cache"))
    server = serve(
        lambda request: "<think>Hm" + ("</think>" + describe(request)) * (request.body["max_tokens"] > 1_000)
    )
    caption(videos, server.url, out := tmp_path / "captions.jsonl", "--frames", 1)
    assert SCENES[0] in out.read_text()
    capped = gist("caption", videos, "--model", "eyes", "--base-url", server.url, "--max-tokens", 50, status=1)
    assert "raise max_tokens" in capped.err


@pytest.mark.parametrize("reasons", [True, False])
def test_a_cut_reply_is_a_caption_only_where_the_model_does_not_reason(videos, serve, tmp_path, monkeypatch, reasons):
    def script(request):
        is_cut = request.body["max_tokens"] < 1_000
        if reasons:  # its chat template opens the reasoning
            text = "Let me look. Hm" + ("" if is_cut else "</think>" + describe(request))
        else:
            text = describe(request) + (" And" if is_cut else " And so on.")
        return completion(text, "length" if is_cut else "stop")

    monkeypatch.setenv("GIST_DATA_CACHE", str(tmp_path / "cache"))
    server, out = serve(script), tmp_path / "captions.jsonl"
    for _ in range(2):
        caption(videos, server.url, out, "--frames", 1, "--concurrency", 1)
        assert [json.loads(line)["caption"] for line in out.read_text().splitlines()][:2] == list(SCENES[:2])
        assert len(server.requests) == 4


def test_a_server_that_refuses_images_stops_the_run_at_once_and_gets_only_its_own_key(videos, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    monkeypatch.setenv("EYES_KEY", "its-own")
    server = serve(lambda request: Refusal(400, "eyes is not a multimodal model"))
    command = ("caption", videos, "--model", "eyes", "--base-url", server.url, "--concurrency", 1)
    assert "refuses images for 'eyes' (HTTP 400: eyes is not a multimodal model)" in refusal(*command)
    refusal(*command, "--api-key-env", "EYES_KEY")
    assert [request.headers["authorization"] for request in server.requests] == ["Bearer none", "Bearer its-own"]


def test_a_broken_video_is_reported_and_the_rest_are_captioned_once(videos, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("GIST_DATA_CACHE", str(tmp_path / "cache"))
    (videos / "broken.mp4").write_bytes(b"no video")
    server, out = serve(describe), tmp_path / "captions.jsonl"
    assert "broken.mp4 is left out" in caption(videos, server.url, out).err
    rows = list(map(json.loads, out.read_text().splitlines()))
    assert [row["caption"] for row in rows] == [*SCENES[:2], "A kitten naps for today."]
    assert "#onions" in rows[0]["hashtags"]
    sent = len(server.requests)
    (videos / "v0.mp4").rename(videos / "renamed.mp4")
    caption(videos, server.url, out)
    assert len(server.requests) == sent


@pytest.mark.slow
def test_a_build_captions_its_own_videos_from_a_log_with_no_times(videos, serve, tmp_path):
    for number in range(3, 36):
        write_video(videos / f"v{number}.mp4", number % 3)
    rng = np.random.default_rng(0)
    views = [(user, f"v{item}") for user in range(200) for item in rng.choice(36, 14, replace=False)]
    pd.DataFrame(views, columns=["user", "video"]).to_csv(tmp_path / "log.csv", index=False)
    settings = {
        "name": "seen",
        "events": {"path": "log.csv", "user": "user", "item": "video"},
        "signals": {"implicit_positive": "true"},
        "captions": {"videos": "videos", "model": "eyes", "base_url": serve(describe).url, "frames": 1},
        "cohorts": {"total_histories": 60},
    }
    release = build(write_config(tmp_path / "gist.toml", settings))
    assert SCENES[0] in set(pd.read_parquet(release / "data/test.parquet")["object_text"])
    assert "The log had no times" in (release / "README.md").read_text()


def test_every_real_clip_gives_its_frames(shared):
    clips = [file for file in locate(str(shared / "data/videos"), "videos") if "LICENSE" not in file.name]
    assert [len(set(sample_frames(clip, 3))) for clip in clips] == [3] * 6


def test_a_real_vision_model_names_what_it_sees_and_the_caption_loads_as_item_text(shared, model_url, tmp_path):
    caption(shared / "data/videos/flower.mp4", model_url("VISION"), tmp_path / "captions.jsonl", "--frames", 1)
    assert "flower" in json.loads((tmp_path / "captions.jsonl").read_text())["caption"].lower()
    (tmp_path / "log.csv").write_text("user_id,video_id,liked\nann,flower,1\n")
    gist("init", tmp_path / "log.csv", "--items", tmp_path / "captions.jsonl", "-c", tmp_path / "gist.toml")
    assert gist("preview", "-c", tmp_path / "gist.toml", "--json").json["events_kept"] == 1
