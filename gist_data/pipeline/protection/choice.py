"""The one place that chooses between the two kinds of protection."""

from gist_data.config import Privacy
from gist_data.pipeline.protection.base import Protection
from gist_data.pipeline.protection.guarantee import Guarantee
from gist_data.pipeline.protection.measured import MeasuredProtection


def protection_kind(privacy: Privacy) -> type[Protection]:
    return Guarantee if privacy.epsilon else MeasuredProtection
