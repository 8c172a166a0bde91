"""The settings for drawing histories, and for protecting users."""

import datetime
from typing import Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from gist_data.config.base import Location, Names, Section

_BUDGET_IN_EPSILONS = 4  # the default budget is so many times one fit's ε


class Window(Section):
    days: int = Field(30, ge=1, le=3_660, description="How many days a history spans.")
    align: Literal["calendar", "user"] = Field(
        "calendar",
        description=(
            "`calendar` uses the same days for everyone. `user` takes each user's own busiest days, which suits a "
            "sparse log."
        ),
    )
    start: datetime.date | None = Field(
        None, description="The window's first day, in UTC. If it is unset, the window ends on the log's last busy day."
    )
    next: bool = Field(
        False,
        description=(
            "Also release the following window, for the future task. Users must then have enough events in both."
        ),
    )
    min_logged_share: float = Field(
        0.9, ge=0, le=1, description="The build stops if the log covers a smaller share of the window's days."
    )

    @model_validator(mode="after")
    def _start_is_a_calendar_date(self) -> Self:
        if self.start and self.align == "user":
            raise ValueError('start needs align = "calendar". Remove one of them')
        return self


class Panels(Section):
    control: float = Field(
        0.2,
        ge=0.01,
        le=0.5,
        description="The share of users who are held out of the release, for the audits to compare it with.",
    )


class Cohorts(Section):
    min_users: int = Field(10, ge=10, description="The fewest real users in a cohort.")
    min_events: int = Field(10, ge=1, description="How many events a user needs in the window to be part of a cohort.")
    total_histories: int = Field(5_000, ge=1, le=1_000_000, description="How many histories a release holds.")


class Splits(Section):
    train: float = Field(0.2, ge=0, le=0.9, description="The share of the histories in the train split.")
    validation: float = Field(0.1, ge=0, le=0.9, description="The share of the histories in the validation split.")
    holdout_items: float = Field(
        0,
        ge=0,
        le=0.9,
        description=(
            "The share of each category's items that is [reserved for the test "
            "split](releases.md#keeping-items-apart), which then uses no others."
        ),
    )

    @model_validator(mode="after")
    def _leaves_a_test_split(self) -> Self:
        if self.train + self.validation > 0.95:
            raise ValueError("train and validation may add up to 0.95 at most. Lower them")
        return self


class Privacy(Section):
    exclude_categories: Names = Field(
        [],
        description=(
            "Categories to [remove, together with similar items](privacy.md#excluded-categories). Give their ids, "
            "their names or their parents' names."
        ),
    )
    epsilon: float | None = Field(
        None, ge=0.01, le=100, description="Turns on differential privacy, with this ε for each fit. Lower is stronger."
    )
    delta: float = Field(1e-6, ge=1e-15, le=1e-3, description="The δ of differential privacy.")
    budget: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description=(
            "The most ε that all of the project's fits may spend together. If it is unset, it is four times "
            "`privacy.epsilon`."
        ),
    )
    ledger: Location | None = Field(
        None,
        description=(
            "The file that [records what was spent](guarantee.md#the-ledger). Several projects may share one. If it "
            "is unset, it is `.gist/ledger.json`."
        ),
    )

    @property
    def most_epsilon(self) -> float:
        """The ε that all fits together may spend."""
        if self.budget:
            return self.budget
        return _BUDGET_IN_EPSILONS * (self.epsilon or 0)

    @model_validator(mode="after")
    def _suits_a_guarantee(self) -> Self:
        if self.budget and not self.epsilon:
            raise ValueError("budget limits the fits of privacy.epsilon. Set that too")
        return self
