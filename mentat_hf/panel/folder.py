"""Every rating of a user's bank, from the folder that an organiser fills with what raters send."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from pathlib import Path
from string import ascii_uppercase

from cryptography.exceptions import InvalidTag

from hbt_pyro import Rating, Ratings
from hbt_pyro.cells import in_natural_order, name_key
from hbt_pyro.ratings import ENDINGS, holds_ratings, parse_ratings
from hbt_pyro.tables import Table, decode, grouped, read_bytes, read_table
from mentat_hf.disk import PathLike
from mentat_hf.errors import InputError, named
from mentat_hf.panel.checks import MIDDLE, Answers
from mentat_hf.panel.returned import RATERS_FILE, RATING_COLUMNS, RatersFile, Returns, are_alike
from mentat_hf.panel.survey import CODE, HIGHEST, KEY_ENDING, KIND, LOWEST, SHEET_ENDINGS, parts_of, unlock
from mentat_hf.questions.bank_files import Bank, open_bank, read_answer
from mentat_hf.questions.catalog import bank_for, built_in_bank
from mentat_hf.questions.own_labels import LabelsFile, RatedBank, StoredRating
from mentat_hf.questions.rows import Question, plain

# A mail program may save an attachment as text, and a rater may paste it.
_TEXT_ENDINGS = (".json", ".txt", "")
_TOP_OF_A_SHORT_SCALE = 10


@dataclass(frozen=True, kw_only=True)
class Panel:
    """Ratings, of which some may hold only a comment, and what is known of the questions that were rated."""

    name: str
    ratings: Ratings
    bank: RatedBank | None
    questions: dict[str, Question] = field(default_factory=dict)
    writers_answers: Answers = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """For the organiser. They name raters and files."""
    warnings: list[str] = field(default_factory=list)
    """For anybody who uses the labels. They name nobody, since they reach reports that are shared."""
    namesakes: list[tuple[str, str]] = field(default_factory=list)


def read_panel(path: Path, given: PathLike, without_raters: Collection[str], earlier: LabelsFile | None) -> Panel:
    """The ratings in a folder or a file, in the bank's order of options.

    `without_raters` get no note of their own. `earlier` is the answer key that this fit will replace.
    """
    built_in = built_in_bank(given)
    bank = bank_for(given) if built_in else open_bank(given)
    saved, sheets, tables, skipped = {}, [], [], []
    for file in files_in(path):
        content = ratings_in(file)
        if isinstance(content, RatersFile):
            saved[file.name] = content
        elif isinstance(content, Table):
            sheets.append(content)
        elif content or file == path:
            tables.append(file)
        elif file.suffix != KEY_ENDING:
            skipped.append(f"{file.name}/" if file.is_dir() else file.name)
    returns = Returns(bank, saved, sheets)
    notes, edits = [*_about_files(skipped, tables), *returns.notes], []
    if lost := in_natural_order(returns.lost):
        edits.append(
            f"Edited or removed after it was rated, so {len(lost)} of the ratings {'is' if len(lost) == 1 else 'are'} "
            f"not used: {named('question', lost)}. That goes by the q_id at the time of the rating."
        )

    typed = returns.on_paper
    if tables:
        ratings = parse_ratings({str(table): read_bytes(table) for table in tables})
        typed += _in_bank_order(ratings, bank, str(path), earlier)
    # A rater who is in several tables, or in the survey too, is one rater whatever the case of their name.
    usual = {name_key(row.rater): row.rater for row in (*typed, *returns.online)}
    typed = [replace(row, rater=usual[name_key(row.rater)]) for row in typed]
    if not any(len(row.rated) > 1 for row in (*returns.online, *typed)):
        problem = (
            f"{path} holds no ratings of two or more options of a question in {bank.name}. "
            "Name the folder with the raters' files, and the bank that their survey was made from."
        )
        raise InputError("\n".join([problem, *notes, *edits]))
    notes += _about_raters(typed, returns.online, set(map(name_key, without_raters)))
    name, rows = Path(bank.name).name, [*returns.online, *typed]
    questions = {str(question.id): question for question in bank.questions}
    rated_bank = RatedBank("own", name, {key: question.digest for key, question in questions.items()})
    if built_in:  # Only the parts that were sent out await raters.
        seen = {row.question for row in rows}
        parts = [{str(question.id) for question in part} for part in parts_of(bank)]
        asked = seen.union(*(part for part in parts if part & seen))
        questions, rated_bank = {key: own for key, own in questions.items() if key in asked}, RatedBank(built_in.name)
        notes += built_in.notices
    return Panel(
        name=name,
        ratings=Ratings(rows, {key: question.options for key, question in questions.items()}),
        bank=rated_bank,
        questions=questions,
        writers_answers={key: question.accepted for key, question in questions.items() if question.accepted},
        notes=notes,
        warnings=edits,
        namesakes=returns.namesakes,
    )


def files_in(path: Path) -> list[Path]:
    """What a folder holds that is not hidden, or the one file."""
    try:
        return sorted(file for file in path.iterdir() if file.name[0] not in ".~") if path.is_dir() else [path]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None


def ratings_in(path: Path) -> RatersFile | Table | Path | None:
    """A rater's file, a sheet from `mentat survey`, the path of another table of ratings, or None for anything else.

    One that is cut off or lost its codes is known for what it is.
    """
    ending, name, text = path.suffix.lower(), str(path), ""
    if not path.is_file() or ending not in (*ENDINGS, *_TEXT_ENDINGS):
        return None
    data = read_bytes(path)
    with suppress(InputError):
        text = decode(data, name) if ending in _TEXT_ENDINGS else ""
    if f'"{KIND}"' in text and not text.lstrip().startswith("<"):
        return _raters_file(path, text)
    try:
        if ending in SHEET_ENDINGS:
            table = read_table(name, data, (CODE, "question", "text", "comment", "rater", *RATING_COLUMNS))
            lost_its_codes = {"text", RATING_COLUMNS[0]} <= set(table.columns) and "option" not in table.columns
            if CODE in table.columns or lost_its_codes:
                return table
        return path if ending in ENDINGS and holds_ratings(name, data) else None
    except InputError as error:
        # The JSON may be the labels file, and a table may be the bank. A broken spreadsheet may well hold ratings.
        with suppress(InputError):
            if ending == ".json" or open_bank(path):
                return None
        raise InputError(f"{error} If it holds no ratings, move it out of the folder.") from None


def _raters_file(path: Path, text: str) -> RatersFile:
    name = str(path)
    stored = RATERS_FILE.load(text, name)
    if not isinstance(stored, dict) or "locked" not in stored:
        return RATERS_FILE.read(stored, name)
    RATERS_FILE.require_version(stored, name)
    for key_file in (key for folder in path.resolve().parents[:2] for key in folder.glob(f"*{KEY_ENDING}")):
        with suppress(InvalidTag, KeyError, TypeError, ValueError):
            text = unlock(stored, key_file).decode()
            return RATERS_FILE.read(RATERS_FILE.load(text, name), name)
    raise InputError(
        f"{name} is locked, and is damaged or lacks its key. `mentat survey` wrote that beside the page, with the "
        f"ending {KEY_ENDING}. Copy it into {path.parent}."
    )


def _about_files(skipped: Sequence[str], tables: Sequence[Path]) -> Iterator[str]:
    if skipped:
        has_containers = any(name.endswith(("/", ".zip")) for name in skipped)
        unopened = " Sub-folders and archives are not opened." if has_containers else ""
        yield f"Not read as ratings: the folder's {named('item', skipped)}.{unopened}"
    if tables:
        yield (
            f"Nothing ties the ratings in {named('table', (table.name for table in tables))} to the wording that was "
            "rated, so a first fit needs the bank as it was then, with its options in the same order. A sheet from "
            "`mentat survey BANK --out sheet.xlsx` outlasts any edit."
        )


def _about_raters(typed: Sequence[Rating], online: Sequence[Rating], unwanted: Collection[str]) -> Iterator[str]:
    in_tables, in_survey, everybody = (
        grouped((row for row in rows if row.rated and name_key(row.rater) not in unwanted), lambda row: row.rater)
        for rows in (typed, online, [*online, *typed])
    )
    for name in sorted(in_tables.keys() & in_survey.keys()):
        in_browser = {row.question for row in in_survey[name]}
        if twice := [row.question for row in in_tables[name] if row.question in in_browser]:
            yield (
                f"{name} rated {named('question', twice)} both in a browser and in a table, and counts once, with the "
                "mean. If they are two people, change the name in the table. If one corrects the other, remove a file."
            )
    only_typed = [name for name in in_tables if name not in in_survey]
    for one, other in (*combinations(only_typed, 2), *product(only_typed, in_survey)):
        if are_alike(one, other):
            yield f"{one!r} and {other!r} count as two raters. If they are one person, write the name alike in both."
    highest = {name: max(row.scores[at] for row in rows for at in row.rated) for name, rows in everybody.items()}
    for rater, score in highest.items():
        if 0 < score <= _TOP_OF_A_SHORT_SCALE and max(highest.values()) >= MIDDLE:
            yield (
                f"{rater} gave no score above {score:g}. Ask whether they used another scale than 0 to 100, or ranked "
                "the options. Until their scores are put right, agreement looks too low, and so do the options' means."
            )


def _in_bank_order(ratings: Ratings, bank: Bank, name: str, earlier: LabelsFile | None) -> Iterator[Rating]:
    """Ratings from a table or a jsPsych export, checked against the bank."""
    by_id, counts = {_id_key(question.id): question for question in bank.questions}, ratings.option_counts()
    if unknown_ids := [key for key in counts if _id_key(key) not in by_id]:
        raise InputError(
            f"{name} rates {named('question', unknown_ids)}, which {bank.name} does not have. "
            "Use the bank's q_id, or name the bank that was rated."
        )
    digests = earlier.bank.questions if earlier and earlier.bank else {}
    fitted = grouped(earlier.ratings if earlier else (), lambda rating: rating.question)
    for key, rows in grouped(ratings, lambda row: row.question).items():
        question, names, where = by_id[_id_key(key)], ratings.option_names.get(key), f"{name}, question {key}"
        positions, key = _positions(question, names, counts[key], where), str(question.id)
        rows = [_placed(row, question, positions, where) for row in rows]
        if earlier and key in digests and any(StoredRating.of(row) in fitted.get(key, ()) for row in rows):
            # An option that is named by its text may have moved since, and one that is named by its place may not.
            texts = [plain(question.options[position]) for position in positions]
            has_texts = names and all(text in plain(own) for text, own in zip(texts, names, strict=True))
            as_fitted = (has_texts and earlier.labels[key].get("options")) or question.options
            if replace(question, options=tuple(as_fitted)).digest != digests[key]:
                raise InputError(
                    f"{where}: the question or the order of its options has changed since the answer key at --out was "
                    "fitted to these ratings. Undo that, or correct the table. If they still hold, delete that key."
                )
        yield from rows


def _placed(row: Rating, question: Question, positions: Sequence[int], where: str) -> Rating:
    scores = {positions[option]: row.scores[option] for option in row.rated}
    if len(scores) < len(row.rated):
        raise InputError(f"{where}: rater {row.rater} rates an option twice. Keep one.")
    if outside := [score for score in scores.values() if not LOWEST <= score <= HIGHEST]:
        raise InputError(f"{where}: rater {row.rater} gives {outside[0]:g}. Ratings run from {LOWEST} to {HIGHEST}.")
    in_order = tuple(scores.get(index, math.nan) for index in range(len(question.options)))
    return replace(row, question=str(question.id), scores=in_order)


def _id_key(given: int | str) -> str:
    key = name_key(given)
    return (key.lstrip("0") or "0") if key.isdecimal() else key


def _positions(question: Question, names: Sequence[str] | None, count: int, where: str) -> list[int]:
    """Where each rated option stands in the bank."""
    if names is None:
        _require_no_marks_as_options(question, where)
    positions = list(range(count)) if names is None else [_position(question, name, where) for name in names]
    if len(set(positions)) != len(question.options):
        raise InputError(
            f"{where}: the ratings cover {len(set(positions))} of the bank's {len(question.options)} options. "
            "Rate every option, by its letter or its text in the bank."
        )
    return positions


def _position(question: Question, name: str, where: str) -> int:
    found = read_answer(name, question.options, numbered=False)
    if not found or max(found) < 1:
        raise InputError(f"{where}: {name[:60]!r} is not one of its options. Use its letter or its text in the bank.")
    return found.index(1)


def _require_no_marks_as_options(question: Question, where: str) -> None:
    """With the options "3", "1" and "2", a rating of option 1 could be of either of two."""
    texts, count = list(map(plain, question.options)), len(question.options)
    for marks in (range(count), range(1, count + 1), ascii_uppercase[:count]):
        in_order = [plain(str(mark)) for mark in marks]
        if set(texts) == set(in_order) and texts != in_order:
            raise InputError(
                f"{where}: its options are bare numbers or letters, so their texts look like positions. "
                "Add a word to each in the bank, such as a unit."
            )
