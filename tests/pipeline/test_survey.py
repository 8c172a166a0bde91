from pathlib import Path

import pandas as pd
import pytest

from gist_data.demo.platform import FIRST_DAY
from gist_data.release.verify import checksums
from tests.support.chat_server import topic_profiler
from tests.support.commands import gist, refusal
from tests.support.pages import faults_of
from tests.support.readers import blind_judge, knowing_judge


@pytest.fixture
def answers(platform):
    return platform.config_path.parent / "survey.csv"


def test_the_score_follows_what_users_say_and_nothing_real_leaves_the_private_folder(
    built_config, answers, serve, topic_of_text, log
):
    server, project = serve(topic_profiler(topic_of_text)), built_config.parent
    command = ("survey", answers, "-c", built_config, "--model", "good", "--model", "baseline/random", "-n", 100)
    command += ("--base-url", server.url, "--json")
    assert "--send-real-histories" in refusal(*command)
    assert not server.requests

    def public_files():
        return {name: checksum for name, checksum in checksums(project).items() if not name.startswith(".gist/")}

    before, result = public_files(), gist(*command, "--send-real-histories").json
    good, guess = result["models"]
    has_signal = log["liked"] | log["reported"] | ~log["watch_ms"].between(3_000, 0.8 * log["duration_ms"], "left")
    in_last_month = log.loc[(log["ts"] >= FIRST_DAY + pd.Timedelta(days=60)) & has_signal, "uid"]
    missing = set(pd.read_csv(answers)["user"]) - set(in_last_month)
    assert (result["users"], result["missing_users"]) == (100, len(missing))
    assert 0.05 < result["unmatched_answers"] / result["answers"] < 0.25
    assert result["oracle_agreement"] > 0.7 > 0.2 > result["oracle_agreement_by_chance"]
    assert 0.6 < result["interval"][0] < result["spearman"] < result["interval"][1]
    assert good["agreement_interval"][0] > guess["agreement_interval"][1]
    assert public_files() == before
    sent = "".join(request.prompt for request in server.requests)
    assert not any(user in sent for user in pd.read_csv(answers)["user"])
    assert "2026" not in sent


def test_a_shuffled_survey_gives_no_agreement(built_config, answers, tmp_path):
    rows = pd.read_csv(answers)
    rows["user"] = rows["user"].sample(frac=1, random_state=0).to_numpy()
    rows.rename(columns=str.title).to_csv(shuffled := tmp_path / "shuffled.csv", sep=";", index=False)
    result = gist("survey", shuffled, "-c", built_config, "--model", "baseline/keywords", "-n", 150, "--json").json
    assert result["oracle_agreement"] == pytest.approx(result["oracle_agreement_by_chance"], abs=0.06)
    assert abs(result["spearman"]) < 0.25
    assert result["spearman"] == pytest.approx(result["spearman_by_chance"], abs=0.2)


@pytest.mark.slow
def test_the_page_is_readable_on_a_phone(page, built_config, answers):
    result = gist("survey", answers, "-c", built_config, "--model", "baseline/keywords", "-n", 10, "--json").json
    page.goto(Path(result["page"]).as_uri())
    assert ("baseline/keywords" in page.inner_text("table"), faults_of(page)) == (True, [])


def test_a_survey_of_strangers_names_the_cause(built_config, tmp_path):
    (strangers := tmp_path / "strangers.csv").write_text("user,interest\nann,chess\n")
    assert "holds the log's user ids" in refusal("survey", strangers, "-c", built_config, "--model", "baseline/random")


def test_a_survey_can_be_judged_and_its_judge_needs_leave_to_see_real_histories(built_config, answers, serve, readers):
    judge = serve(blind_judge(knowing_judge(readers.topic_of, readers.area_of)))
    model = serve(topic_profiler(readers.topic_of))
    command = ("survey", answers, "-c", built_config, "--model", "baseline/random", "-n", 20, "--json")
    command += ("--protocol", "judged", "--judge", "j", "--judge-base-url", judge.url)
    assert ("The judge, j, would be sent" in refusal(*command), judge.requests) == (True, [])
    result = gist(*command, "--model", "good", "--base-url", model.url, "--send-real-histories").json
    guess, good = result["models"]
    assert (result["judge_check"]["accepts_right"], result["spearman"] > 0.5) == (1, True)
    assert good["score_interval"][0] > guess["score_interval"][1]
