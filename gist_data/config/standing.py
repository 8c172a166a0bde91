"""`[[models]]`: the models that a team scores on every release."""

import re
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from gist_data.config.base import Section

_REAL_HISTORIES = "a standing model never sees real histories. For those, run `gist-data evaluate --real` yourself"
_OF_ONE_RUN = "it belongs to one run of `gist-data evaluate`"
_REFUSED_OPTIONS = {
    **dict.fromkeys(("real", "send_real_histories"), _REAL_HISTORIES),
    **dict.fromkeys(("results", "out", "predictions", "dry_run", "json"), _OF_ONE_RUN),
}


class StandingModel(Section):
    """Further keys are options of `evaluate`. They are checked when it is scored, since a build does not need them."""

    model_config = ConfigDict(extra="allow")

    name: str = Field(
        pattern=r"^\S([^\x00-\x1f]{0,98}\S)?$",
        description="The label of this model's runs, and of its line in the trend.",
    )
    model: str | None = Field(
        None,
        min_length=1,
        description="The name of a chat model. It needs its own `base_url`, since `OPENAI_BASE_URL` is not used here.",
    )
    function: str | None = Field(
        None,
        min_length=1,
        description=(
            'A Python function to score in place of a model, as `"package.module:name"`. It is looked for beside '
            "the config, and then in the working folder."
        ),
    )

    @property
    def options(self) -> dict[str, Any]:
        return {name.replace("-", "_"): value for name, value in (self.model_extra or {}).items()}

    @property
    def asset_name(self) -> str:
        return re.sub(r"[^A-Za-z0-9]", "_", self.name)

    @model_validator(mode="after")
    def _is_one_model_at_a_stated_place(self) -> Self:
        options = self.options
        if bool(self.model) == bool(self.function):
            raise ValueError(f"give '{self.name}' either a model or a function")
        if any(name.startswith("baseline/") for name in (self.name, self.model or "")):
            raise ValueError(f"the baselines are always scored. Remove '{self.name}', or rename it")
        for option, reason in _REFUSED_OPTIONS.items():
            if option in options:
                raise ValueError(f"remove {option} from '{self.name}': {reason}")
        # Left to OPENAI_BASE_URL, a schedule would send this model's key wherever its environment points.
        if self.model and not options.get("base_url"):
            raise ValueError(f"say where '{self.name}' is served, as in base_url = \"http://localhost:8000/v1\"")
        has_a_chat_judge = options.get("judge", "embedding") != "embedding"
        if has_a_chat_judge and not (options.get("judge_base_url") or options.get("base_url")):
            raise ValueError(f"say where the judge of '{self.name}' is served, with judge_base_url")
        return self
