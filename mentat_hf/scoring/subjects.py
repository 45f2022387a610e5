"""The results that a report is about, each on the config that it is shown on."""

from collections.abc import Sequence
from dataclasses import dataclass

from mentat_hf.render.wording import config_title
from mentat_hf.results import (
    ConfigScores,
    Result,
    choice_on,
    config_names,
    part_of,
    shared_config,
    whole_of,
)
from mentat_hf.stats.estimates import Scores


@dataclass(frozen=True)
class Subject:
    result: Result
    config: str

    @property
    def config_title(self) -> str:
        return config_title(self.result, self.config)

    @property
    def scores(self) -> Scores:
        """Its choice scores under the labels that were asked for."""
        return self.scores_under(self.result.label_set)

    def scores_under(self, label_set: str) -> Scores:
        return choice_on(self.result, self.config).get(label_set, {})

    @property
    def part(self) -> ConfigScores:
        return part_of(self.result, self.config) or whole_of(self.result)


def subjects_of(results: Sequence[Result], config: str | None = None) -> list[Subject]:
    """All on one config where they share one; otherwise each on its first."""
    shared = shared_config(results, config)
    return [Subject(result, config_names(result)[0] if shared is None else shared) for result in results]


def model_names(subjects: Sequence[Subject]) -> list[str]:
    """A legend, which one model does not need."""
    return [subject.result.model for subject in subjects] if len(subjects) > 1 else []


def with_model(sentence: str, subject: Subject, subjects: Sequence[Subject]) -> str:
    """Among several models, a sentence opens with the name of the one that it is about."""
    return f"{subject.result.model}: {sentence}" if len(subjects) > 1 else sentence


def configs_title(subjects: Sequence[Subject]) -> str:
    return " or ".join(dict.fromkeys(subject.config_title for subject in subjects))
