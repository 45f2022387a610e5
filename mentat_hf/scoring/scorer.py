"""From a user's options to scoring. Every file and model that scoring needs is loaded here."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mentat_hf.answers.responses import Submission
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.models.settings import AuditSettings
from mentat_hf.options import ScoringOptions, Wording
from mentat_hf.questions.catalog import CONFIGS, packaged_ratings, with_annotations
from mentat_hf.questions.items import CORRECTED, CUSTOM, PUBLISHED, STORED, Item
from mentat_hf.questions.own_labels import with_own_labels
from mentat_hf.questions.sources.password import Password
from mentat_hf.results import Result
from mentat_hf.scoring.results import score_submission
from mentat_hf.scoring.settings import Settings, label_sets_of
from mentat_hf.scoring.wording import Encoder, TextOptions
from mentat_hf.stats.intervals import Bootstrap

_FEWEST_RESAMPLES = 100


@dataclass(frozen=True)
class Scorer:
    settings: Settings
    password: Password
    labels_file: PathLike | None = None
    labels_were_given: bool = True

    def with_labels_of(self, opened: Sequence[Submission | Result]) -> "Scorer":
        """The labels that all of these were audited under. Models side by side must be scored under the same."""
        kept = [part.audit_settings if isinstance(part, Submission) else None for part in opened]
        first = kept[0] if kept else None
        if self.labels_were_given or not first or not first.labels:
            return self
        identities = {settings and (settings.labels_sha256 or settings.labels) for settings in kept}
        if len(identities) > 1:
            return self
        if first.labels_sha256 is None:
            return replace(self, settings=replace(self.settings, label_set=first.labels), labels_were_given=True)
        if not Path(first.labels).is_file() or _sha256(first.labels) != first.labels_sha256:
            raise InputError(
                f"This run was audited with the answer key in {first.labels}, which is missing or has changed. "
                "Say which to use, with --labels FILE or --labels published."
            )
        settings = replace(self.settings, label_set=CUSTOM)
        return replace(self, settings=settings, labels_file=first.labels, labels_were_given=True)

    def with_its_labels(self, kept: AuditSettings) -> AuditSettings:
        """What a run's file keeps, with the labels that were given."""
        if self.labels_file:
            return replace(kept, labels=str(self.labels_file), labels_sha256=_sha256(self.labels_file))
        if not self.labels_were_given:
            return kept
        label_set = self.settings.label_set
        return replace(kept, labels=None if label_set == PUBLISHED else label_set, labels_sha256=None)

    def score(self, submission: Submission) -> Result:
        if not self.labels_were_given and (kept := submission.audit_settings) and kept.labels:
            other_labels = (
                f"This run was audited with another answer key, and is scored here with the {PUBLISHED} one. "
                "To judge it as before, name that key with --labels."
            )
            submission = replace(submission, warnings=[*submission.warnings, other_labels])
        items = with_annotations(self.labelled(submission.items), self.password)
        submission = replace(submission, items=items, mentat_ratings=packaged_ratings(items, self.password))
        return score_submission(submission, self.settings)

    def labelled(self, items: Sequence[Item]) -> Sequence[Item]:
        """The items with the labels that were given. Call it before a run, so as not to fail after it."""
        if self.labels_file and items:
            items = with_own_labels(items, self.labels_file, self.password)
        label_set = self.settings.label_set
        if (found := label_sets_of(items)) and label_set not in found:
            raise InputError(f"These rows have no {label_set!r} answer key. They have: {', '.join(found)}.")
        return items


def make_scorer(options: ScoringOptions) -> Scorer:
    if 0 < options.bootstrap < _FEWEST_RESAMPLES:
        raise InputError(
            f"{options.bootstrap} resamples are too few for a 95% interval. Use {_FEWEST_RESAMPLES} or more, or 0."
        )
    labels = options.labels or PUBLISHED
    labels_file, bootstrap = _labels_file(labels), Bootstrap(options.bootstrap, options.seed)
    settings = Settings(CUSTOM if labels_file else str(labels), bootstrap, _text_options(options), CONFIGS)
    return Scorer(settings, Password(options.password), labels_file, bool(options.labels))


def _sha256(path: PathLike) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _labels_file(labels: PathLike) -> PathLike | None:
    if labels in (PUBLISHED, CORRECTED, STORED):
        return None
    if not Path(labels).is_file():
        raise InputError(
            f"Unknown answer key {str(labels)!r}. Choose published or corrected, or name a file from `mentat labels`."
        )
    return labels


def _text_options(options: Wording) -> TextOptions:
    default = TextOptions()
    return TextOptions(
        metrics=default.metrics if options.metrics is None else options.metrics,
        model_type=str(options.model_type or default.model_type),
        num_layers=options.num_layers,
        rescale_with_baseline=options.rescale_with_baseline,
        lowercase=options.lowercase,
        load_encoder=_encoder,
    )


def _encoder(options: TextOptions) -> Encoder:
    from mentat_hf.scoring.bertscore import BertScorer

    return BertScorer(options.model_type, options.num_layers, options.rescale_with_baseline)
