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
    days: int = Field(30, ge=1, le=3_660)
    align: Literal["calendar", "user"] = "calendar"
    start: datetime.date | None = None
    next: bool = False
    min_logged_share: float = Field(0.9, ge=0, le=1)

    @model_validator(mode="after")
    def _start_is_a_calendar_date(self) -> Self:
        if self.start and self.align == "user":
            raise ValueError('start needs align = "calendar". Remove one of them')
        return self


class Panels(Section):
    control: float = Field(0.2, ge=0.01, le=0.5)


class Cohorts(Section):
    min_users: int = Field(10, ge=10)
    min_events: int = Field(10, ge=1)
    total_histories: int = Field(5_000, ge=1, le=1_000_000)


class Splits(Section):
    train: float = Field(0.2, ge=0, le=0.9)
    validation: float = Field(0.1, ge=0, le=0.9)
    holdout_items: float = Field(0, ge=0, le=0.9)

    @model_validator(mode="after")
    def _leaves_a_test_split(self) -> Self:
        if self.train + self.validation > 0.95:
            raise ValueError("train and validation may add up to 0.95 at most. Lower them")
        return self


class Privacy(Section):
    exclude_categories: Names = []
    epsilon: float | None = Field(None, ge=0.01, le=100)
    delta: float = Field(1e-6, ge=1e-15, le=1e-3)
    budget: float | None = Field(None, gt=0, allow_inf_nan=False)
    ledger: Location | None = None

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
