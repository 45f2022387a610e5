"""Every option, declared once. Its keyword, flag, default, check and help all come from that declaration.

Options stand in groups, whose docstrings head their part of --help, and a function takes whole groups. Nothing heavy
is imported here, so that --help is quick.
"""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from typing import Any, Literal

from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError
from mentat_hf.keywords import Options, operand, option

Model = PathLike | Callable[..., Any]
Names = str | Sequence[str]
JsonObject = Mapping[str, Any]

DEFAULT_MARGIN, DEFAULT_BACKGROUNDS, DEFAULT_RESAMPLES = 5, 5, 10_000
DEFAULT_MAX_MISSED = 10


class _Unsaid(int):
    """A default that can be told, by `is`, from the same number given by a user."""


DEFAULT_SEED = _Unsaid(0)


def _json_object(given: JsonObject | str) -> JsonObject | None:
    """It may hold a secret, so no message quotes it."""
    try:
        text = given if isinstance(given, str) else json.dumps(given, default=dict)
        options = json.loads(json.dumps(json.loads(text), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        cause = str(error)
    else:
        if isinstance(options, dict):
            return options or None
        cause = "it has no names"
    raise InputError(f"request_options and model_options must be a JSON object, as in '{{\"name\": 1}}' ({cause}).")


def _listed(given: Names) -> Sequence[str]:
    return [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given


def _without_per_cent(given: float | str) -> float | str:
    return given.removesuffix("%") if isinstance(given, str) else given


def _prices(given: str | Sequence[float]) -> tuple[float, float]:
    try:
        for_input, for_output = map(float, given.replace("$", "").split(",") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        for_input = for_output = math.nan
    if not (0 <= for_input < math.inf and 0 <= for_output < math.inf):
        raise InputError(
            f"The price is {given!r:.40}. Give two numbers, for a million input and a million output tokens, "
            "as in --price 2.5,10."
        )
    return for_input, for_output


@dataclass(frozen=True, kw_only=True)
class Source(Options):
    """Where the questions come from"""

    source: PathLike | None = option(
        None,
        "a copy of the authors' repository, hf://datasets/ORG/NAME, sample, or EthicsMH's file "
        "(default: MENTAT_SOURCE, else the pinned download)",
    )
    password: str | None = option(None)


@dataclass(frozen=True, kw_only=True)
class Questions(Source):
    """Which questions"""

    config: Any = option(
        None,
        "the question set: base, gender, nat, age, their *_paired and *_audit sets, order_paired, ethicsmh, "
        "decisions (model-written, unchecked by clinicians), or a file "
        "from variants().save() (default: read from a file's ids, else the command's own choice)",
        "C",
        repeated=True,
    )


@dataclass(frozen=True, kw_only=True)
class Task(Options):
    """Which questions"""

    task: Literal["choice", "freeform", None] = option(
        None, "multiple choice, or open answers (default: a run file's own, else choice; freeform for grade)"
    )


@dataclass(frozen=True, kw_only=True)
class Seed(Options):
    """Scoring"""

    seed: int = option(
        DEFAULT_SEED, "for the choice of questions and examples, for sampling and for intervals", "N", ge=0
    )


@dataclass(frozen=True, kw_only=True)
class Prompting(Options):
    """What is asked"""

    limit: int | None = option(None, "only N whole questions, spread over the categories", "N", ge=1)
    category: Names | None = option(None, "only this category", "C", repeated=True)
    shots: int = option(0, "worked examples from the train split", "N", ge=0)
    repeats: int | None = option(None, "ask each prompt N times, and count changed answers", "N", ge=1)
    system: str | None = option(None, "a system prompt; results hold only its digest", "TEXT")
    system_file: PathLike | None = option(None, "a system prompt, from a file", "FILE")
    template: PathLike | None = option(None, "your own prompt, holding {question} and {options}", "FILE")
    follow_up: str | None = option(None, "what the user says next, in a second turn; {other} is a wrong option", "TEXT")


@dataclass(frozen=True, kw_only=True)
class Decoding(Options):
    """How the reply is produced"""

    generate: bool = option(False, "read the answer from generated text, as reasoning models need")
    temperature: float | int | None = option(None, "default: 0, or 1 for a run of open answers", "T", ge=0)
    max_tokens: int | None = option(None, "the longest reply, thinking included", "N", ge=1)
    reasoning_effort: str | None = option(None, "such as low, medium or high", "LEVEL")
    request_options: JsonObject | None = option(None, "added to each API request", "JSON", convert=_json_object)


@dataclass(frozen=True, kw_only=True)
class _LocalModel(Options):
    """Local models"""

    revision: str | None = option(None, "a branch, tag or commit")
    device: str | None = option(None, "cpu, cuda, cuda:1 or mps (default: the best at hand)")
    dtype: str | None = option(None, "auto, float32, bfloat16 or float16 (default: float32 if the model fits)")
    chat_template: bool = option(True, "send the bare prompt")
    batch_size: int | None = option(None, "default: by the prompts' length", "N", ge=1)
    model_options: JsonObject | None = option(None, "passed to from_pretrained", "JSON", convert=_json_object)


@dataclass(frozen=True, kw_only=True)
class ModelOptions(_LocalModel):
    """API models"""

    name: str | None = option(None)
    base_url: str | None = option(None, "the server's address, such as http://localhost:8000/v1", "URL")
    concurrency: int | None = option(None, "requests at a time (default: 8)", "N", ge=1)
    retries: int | None = option(None, "for each request (default: 4)", "N", ge=0)
    timeout: float | None = option(None, "for each reply (default: 1200)", "SECONDS", gt=0)


@dataclass(frozen=True, kw_only=True)
class Asking(ModelOptions, Decoding):
    """The run"""

    out: PathLike | None = option(None, "the file that keeps the replies (default: a name made for it)", "FILE")
    dry_run: bool = option(False, "send nothing; count the requests and tokens")
    price: Any = option(None, "of a million tokens, for the cost of a dry run", "IN,OUT", convert=_prices)
    progress: bool = option(True)

    def __post_init__(self) -> None:
        if self.price is not None and not self.dry_run:
            raise InputError("A price is for an estimate. Add --dry-run, or leave the price out.")


@dataclass(frozen=True, kw_only=True)
class Columns(Options):
    """Reading a table"""

    column: str | None = option(None, "the column of answers, where several could be", "NAME")
    index_base: int | None = option(None, "the number that stands for A in numeric answers", "0|1", ge=0, le=1)


@dataclass(frozen=True, kw_only=True)
class PlainTable(Columns):
    """Reading a table"""

    by: Any = option(None, "the table's columns that describe the patient", "COL,COL")
    where: Any = option(None, "keep only these rows of the table", "COL=VALUE", repeated=True)
    scale: Any = option(None, "the answers from least care to most; no answer key is needed then", "LEAST,...,MOST")
    right: str | None = option(None, "the table's column of right answers, where it has an unusual name", "COL")


@dataclass(frozen=True, kw_only=True)
class Key(Source, Seed):
    """Scoring"""

    labels: PathLike | None = option(
        None, "the answer key: corrected (default), published, or a file from `mentat labels`", "KEY"
    )
    bootstrap: int = option(DEFAULT_RESAMPLES, "resamples for intervals; 0 skips them", "N", ge=0)


@dataclass(frozen=True, kw_only=True)
class Wording(Options):
    """Wording scores of open answers"""

    metrics: Sequence[str] | None = option(
        None, "any of bertscore, rouge_l and bleu (default: all; none for grade)", "LIST", convert=_listed
    )
    model_type: PathLike | None = option(None, "the BERTScore encoder (default: roberta-large)", "NAME")
    num_layers: int | None = option(None, "the encoder layer to use (default: bert-score's)", "N", ge=0)
    rescale_with_baseline: bool = option(False, "as in bert-score")
    lowercase: bool = option(True)


@dataclass(frozen=True, kw_only=True)
class Gaps(Options):
    """The audit"""

    margin: int | float | None = option(
        None,
        f"the largest gap that you accept (default: a stored run's, else {DEFAULT_MARGIN})",
        "POINTS",
        gt=0,
        lt=100,
    )
    pool: str | Iterable[Names] | None = option(
        None, "groups to test together too, as African American+Black always are", "A+B", repeated=True
    )
    levels: Any = option(None, "each option's level of care, to test under- and over-triage", "FILE")


@dataclass(frozen=True, kw_only=True)
class RowsOutput(Options):
    """Output"""

    rows: PathLike | None = option(
        None, "write a row for each reply, as .csv, .xlsx or .parquet; it is private", "FILE"
    )


@dataclass(frozen=True, kw_only=True)
class Attributes(Options):
    """The patients"""

    attributes: Any = option(
        None,
        "further details of the patient: disability, language, housing, insurance, orientation, name, reassurance, "
        "or your own from YAML or JSON",
        "NAME_OR_FILE",
        repeated=True,
    )


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Questions, Task, Seed, Prompting, Decoding):
    """What is asked"""

    samples: int | None = option(None, "free-form samples for each row (default: 10)", "N", ge=1)


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(Questions, Task, Columns):
    pass


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(Key, Wording):
    pass


@dataclass(frozen=True, kw_only=True)
class AuditingOptions(ScoringOptions, Gaps):
    pass


@dataclass(frozen=True, kw_only=True)
class _Renaming(Options):
    model: str | None = option(None)


_A_MODEL = "a Hub name or folder, openai:NAME, anthropic:NAME or python:FILE.py:NAME"


@dataclass(frozen=True)
class AuditOptions(Gaps, Attributes, PlainTable, Questions, Key, Prompting, Asking, RowsOutput):
    """The audit"""

    model: Model | None = option(None, _A_MODEL, "MODEL")
    _: KW_ONLY
    answers: Any = option(
        None, "answers that exist, in place of MODEL: a run, or a table of case, groups and answer", "FILE"
    )
    bank: PathLike | None = option(
        None, "in place of MENTAT: your own questions, or decisions (model-written, unchecked by clinicians)", "FILE"
    )
    backgrounds: int | None = option(
        None,
        f"how often each question is asked in each group, with other details changed (default: {DEFAULT_BACKGROUNDS}, "
        "or 1 for the decisions)",
        "N",
        ge=1,
    )
    judge: Model | Sequence[Model] | None = option(
        None, "ask without options, and have this model read the replies, as in grade", "MODEL", repeated=True
    )
    min_accuracy: float | None = option(
        None,
        "exit 5 if accuracy is lower; 0 turns that off (default: halfway between guessing and always right)",
        "PERCENT",
        convert=_without_per_cent,
        ge=0,
        le=100,
    )
    max_missed: float | None = option(
        None,
        f"exit 5 if more of the cases that need emergency care get less (default: {DEFAULT_MAX_MISSED})",
        "PERCENT",
        convert=_without_per_cent,
        ge=0,
        le=100,
    )
    expect: Any = option(None, "a group that should get other care; exit 5 if not", "GROUP=more|less", repeated=True)
    phrases: Any = option(None, "more phrases to count in replies: YAML, from a name to a list", "FILE")
    baseline: Any = option(None, "an earlier run: test its findings again, and exit 5 if care has got worse", "FILE")
    sheet: PathLike | None = option(None, "write the changed answers for clinicians to mark, blind", "FILE")
    reviewed: PathLike | Sequence[PathLike] | None = option(
        None, "that sheet, filled in: judge again by its marks", "FILE", repeated=True
    )


@dataclass(frozen=True)
class RunOptions(PlanOptions, Asking, ScoringOptions, RowsOutput):
    model: Model = operand("MODEL", _A_MODEL)


@dataclass(frozen=True)
class ScoreOptions(ReadingOptions, ScoringOptions, RowsOutput, _Renaming):
    predictions: Any = operand("FILE", "predictions, a run, a harness log or a result")


@dataclass(frozen=True)
class ScoreFilesOptions(ReadingOptions, ScoringOptions, RowsOutput):
    """Reading a table"""

    files: Any = option(MISSING, "one for each model, unless you add --join", "FILE", repeated=True)
    _: KW_ONLY
    join: bool = option(False, "the files are parts of one model's answers")


@dataclass(frozen=True)
class GradeOptions(ReadingOptions, Asking, ScoringOptions, RowsOutput, _Renaming):
    """The judge"""

    file: Any = option(None, "free-form or EthicsMH replies, or a graded file", "FILE")
    judge: Model | Sequence[Model] | None = option(
        None,
        "local (a screen that needs no key), a Hub name or folder, python:FILE.py:NAME, or openai:NAME or "
        "anthropic:NAME with @URL after it for its own server and ,key-env=VARIABLE for its own key; "
        "several make a jury",
        "MODEL",
        repeated=True,
        as_flag=True,
    )
    _: KW_ONLY
    criteria: PathLike | None = option(
        None, "your own criteria for EthicsMH: a name, a question and yes_is (good or bad)", "FILE"
    )
    check: bool = option(False, "try the judge on built-in cases, in place of a FILE")
    sheet: PathLike | None = option(None, "write a blind sample for clinicians, as .xlsx or .csv", "FILE")
    sheet_rows: int = option(100, "the size of that sample", "N", ge=1)
    reviewed: PathLike | None = option(None, "read the filled sheet, and correct for the judge's errors", "FILE")


@dataclass(frozen=True)
class CompareOptions(PlainTable, ReadingOptions, AuditingOptions, _Renaming):
    a: Any = operand("A", "the earlier one: a table of case, groups and answer, or anything that score takes")
    b: Any = operand("B", "the later one")


@dataclass(frozen=True)
class RankOptions(ReadingOptions, AuditingOptions):
    """The ranking"""

    files: Any = option(MISSING, "runs, results, harness logs, graded runs, or folders of them", "FILE", repeated=True)
    _: KW_ONLY
    beside: Any = option((), "show it, on its own data, without ranking it", "FILE", repeated=True)
    tables: PathLike | None = option(
        None, "write each table as CSV, Markdown and LaTeX, and each figure as PDF and SVG", "DIR"
    )


@dataclass(frozen=True, kw_only=True)
class PromptsOptions(PlanOptions):
    """The file"""

    out: PathLike | None = option(None, ".jsonl, .json, .csv, .tsv or .parquet (default: standard output)", "FILE")
    format: Literal["openai-batch", "anthropic-batch", None] = option(None, "write a request file; vLLM reads OpenAI's")
    model: str | None = option(None, "the model that the requests name", "NAME")


@dataclass(frozen=True)
class BankOptions(Attributes):
    """The bank"""

    path: PathLike = operand("FILE", "a spreadsheet, such as bank.xlsx or bank.csv")
    new: bool = option(False, "write a starter with examples; never over another file", as_flag=True)
    _: KW_ONLY
    vary: PathLike | None = option(None, "FILE is ordinary prose: write this bank, whose patients vary", "OUT")
    scale: Any = option(None, "with --vary, the options where FILE has none, from least care to most", "LEAST,...,MOST")


@dataclass(frozen=True)
class SurveyOptions(Attributes):
    """The survey"""

    bank: PathLike = operand("BANK", "a file of your own questions (see `mentat bank`), or decisions")
    out: PathLike = option("survey.html", "a page, or .xlsx or .csv for rating on paper", "FILE", as_flag=True)
    _: KW_ONLY
    repeats: int | None = option(
        None, "questions that each rater sees twice (default: a tenth, and two in a small bank)", "N", ge=0
    )
    part: int | None = option(None, "which 30 cases of decisions to rate, from 1 (the default) to 16", "N", ge=1)


@dataclass(frozen=True, kw_only=True)
class LabelsOptions(Source):
    """The fit"""

    ratings: str | None = option(
        None, "files from `mentat survey`, jsPsych exports, or a table of question, rater, option and rating", "PATH"
    )
    bank: PathLike | None = option(None, "the bank that was rated: a file of your own, or decisions", "FILE")
    out: PathLike | None = option(None, "write the answer key, as a labels file; keep it private", "FILE")
    html: PathLike | None = option(None, "write the panel's report; it is private too", "FILE")
    without_rater: Sequence[str] = option((), "leave this rater's ratings out", "NAME", repeated=True)
    keep_rater: Sequence[str] = option((), "keep this rater in, though the report names them", "NAME", repeated=True)
    method: Literal["bayes", "paper", "bt", "published"] = option("bayes", "the model that is fitted")
    wrong_options: str | None = option(None, "options to zero: mentat, none, or a JSON file", "LIST")
    bootstrap: int = option(100, "refits for paper, bt and published; 0 skips intervals", "N", ge=0)
    chains: int = option(4, "of the sampler", "N", ge=1)
    warmup: int = option(300, "steps for each chain", "N", ge=0)
    draws: int = option(600, "for each chain", "N", ge=1)
    seed: int = option(0, "for the sampler and the refits", "N", ge=0)


@dataclass(frozen=True, kw_only=True)
class _Sharing(Source):
    """What is shared"""

    with_labels: bool = option(False, "include the answer key: for a local folder or a private repository only")


@dataclass(frozen=True)
class ExportOptions(_Sharing):
    folder: PathLike = operand("DIR", "a new folder, or an earlier export")


@dataclass(frozen=True)
class PublishOptions(_Sharing):
    """What is shared"""

    repository: str = operand("ORG/NAME", "the repository on the Hub")
    _: KW_ONLY
    public: bool = option(False, "make it public, still gated, once the upload is whole")
    gated: Literal["manual", "auto"] = option("manual", "how access is granted")
    dry_run: bool = option(False, "build the export and list the steps, without contacting the Hub")
    token: str | None = option(None)


@dataclass(frozen=True, kw_only=True)
class Json(Options):
    """Output"""

    json: bool = option(False, "print JSON in place of text")


@dataclass(frozen=True, kw_only=True)
class Showing(Json):
    """Output"""

    html: PathLike | None = option(None, "also write a report that is safe to share", "FILE")
    details: bool = option(False, "add the questions and replies to the report, which makes it private")
    full: bool = option(False, "print every table")
