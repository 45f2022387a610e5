"""From a panel's ratings to its answer key and its private report."""

import json
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import hbt_pyro
from hbt_pyro import Ratings
from hbt_pyro.cells import name_key
from hbt_pyro.tables import Table, read_bytes
from mentat_hf.disk import write_whole
from mentat_hf.errors import InputError, MentatError, MentatWarning, counted, listed, named
from mentat_hf.mappings import read_mapping
from mentat_hf.options import LabelsOptions
from mentat_hf.outputs import Replaceable, require_safe_output
from mentat_hf.panel.checks import RaterCheck, check_raters
from mentat_hf.panel.folder import Panel, files_in, ratings_in, read_panel
from mentat_hf.panel.report import panel_page, rater_warnings, unsettled
from mentat_hf.panel.returned import RatersFile
from mentat_hf.questions.catalog import Catalog
from mentat_hf.questions.own_labels import LabelsFile, RatedBank, StoredRating, read_labels_file
from mentat_hf.questions.release import NOTICE, wrong_options
from mentat_hf.questions.source import is_ratings_file

_Mask = dict[str, list[int]]
_Tell = Callable[[str], None]


def fit_labels(options: LabelsOptions, tell: _Tell = lambda _: None) -> LabelsFile:
    """The answer key, which is also written to `out`, as the report is to `html`. `tell` gets advice for the user."""
    refusal = "holds ratings, which would be lost. Choose another name."
    not_ratings = Replaceable(lambda earlier: not ratings_in(earlier), refusal)
    require_safe_output(options.out, *options.others("out"), replaces=not_ratings)
    require_safe_output(options.html, *options.others("html"), replaces=not_ratings)
    catalog = Catalog(options.source)
    panel, mask = _open_panel(options, catalog, tell)
    without = _find_raters("--without-rater", options.without_rater, panel.ratings)
    kept = _find_raters("--keep-rater", options.keep_rater, panel.ratings)
    if without & kept:
        raise InputError(f"Both --without-rater and --keep-rater name {listed(sorted(without & kept))}. Give one.")
    for one, other in panel.namesakes:
        if without.isdisjoint((one, other)) and not kept.issuperset((one, other)):
            raise InputError(
                f"{one!r} and {other!r} started the survey separately. If they are one person, leave out one start "
                "with --without-rater NAME. If they are two, give --keep-rater NAME for each."
            )
    check = check_raters(_to_fit(panel.ratings, without))
    left_out = without | (check.suspects.keys() - kept)
    for warning in (*rater_warnings(check, left_out), *panel.notes):
        warnings.warn(warning, MentatWarning, stacklevel=2)
    ratings = _to_fit(panel.ratings, left_out)

    is_recipe = options.method == "published" and not options.bank and all(row.shown_order for row in ratings)
    fitted = hbt_pyro.fit(
        ratings,
        method=options.method,
        mask=_read_mask(options.wrong_options) if options.wrong_options else mask,
        creator_answers=catalog.benchmark.creator_answers() if is_recipe else None,
        # MENTAT's labels, and the sample's, count each repeat as a vote, and must still come out as they ship.
        count_repeats=panel.bank is not None and not options.bank,
        seed=options.seed,
        bootstrap=options.bootstrap,
        chains=options.chains,
        warmup=options.warmup,
        draws=options.draws,
    )
    labels = LabelsFile(
        method=fitted.method,
        labels=fitted.labels,
        raters=fitted.raters,
        agreement=fitted.agreement,
        diagnostics=fitted.diagnostics,
        warnings=list(_about_key(fitted, panel, check, left_out)),
        bank=panel.bank,
        ratings=[StoredRating.of(row) for row in sorted(ratings, key=lambda row: (row.question, row.rater))],
        raters_left_out=sorted(left_out),
    )
    if options.out:
        write_whole(options.out, json.dumps(labels.to_dict(), indent=1, allow_nan=False) + "\n")
    if options.html:
        write_whole(options.html, panel_page(panel, ratings, labels, check))
    if options.bank and (advice := unsettled(panel, ratings, labels, check)):
        tell(f"{advice} {options.html or 'The report from --html FILE'} says more.")
    return labels


def _open_panel(options: LabelsOptions, catalog: Catalog, tell: _Tell) -> tuple[Panel, _Mask]:
    """The panel, and the options that are zeroed unless the user says otherwise."""
    if options.bank and options.wrong_options == "mentat":
        raise InputError("MENTAT's wrong options are not this bank's. Leave out --wrong-options, or give a JSON file.")
    if options.bank and options.ratings:
        earlier = None
        if options.out and Path(options.out).is_file():
            with suppress(MentatError):
                earlier = read_labels_file(options.out, catalog.password)
        return read_panel(Path(options.ratings), options.bank, options.without_rater, earlier), {}
    if options.bank:
        raise InputError("--bank needs its ratings. Add --ratings, with the folder of the raters' files or a table.")
    if options.ratings:
        return _without_a_bank(Path(options.ratings), options, tell)
    data, rated = catalog.benchmark, catalog.benchmark.ratings.option_counts()
    panel = Panel(
        name="The sample" if catalog.is_sample else "MENTAT",
        ratings=data.ratings,
        bank=RatedBank("sample" if catalog.is_sample else "mentat"),
        questions={str(question.id): question for question in data.bank if str(question.id) in rated},
        writers_answers={key: [answer] for key, answer in data.creator_answers().items()},
        warnings=[NOTICE] if catalog.is_sample else [],
    )
    return panel, data.wrong_options()


def _without_a_bank(path: Path, options: LabelsOptions, tell: _Tell) -> tuple[Panel, _Mask]:
    """Their ids may be MENTAT's by chance, so MENTAT's texts are not put beside them."""
    files = [file for file in files_in(path) if file.is_file()]
    if any(isinstance(ratings_in(file), RatersFile | Table) for file in files):
        raise InputError(f"{path} holds ratings from `mentat survey`. Add --bank FILE, with the bank that was rated.")
    ratings = hbt_pyro.read_ratings(path)
    is_survey = all(row.shown_order for row in ratings)
    is_mentats = is_survey and any(is_ratings_file(read_bytes(file)) for file in files if file.suffix == ".csv")
    is_unsaid = not (is_mentats or options.wrong_options or options.method == "published")
    if is_unsaid and wrong_options().keys() & ratings.option_counts():
        advice = "If these are MENTAT's questions, pass --wrong-options mentat."
        if is_survey:
            raise InputError(
                f"The ids in {path} may be MENTAT's by chance. {advice} If not, pass --wrong-options none."
            )
        tell(f"No option is zeroed. {advice}")
    if not is_mentats:
        tell("This answer key will not name its bank. If the questions are your own, add --bank FILE.")
    panel = Panel(name=path.resolve().name, ratings=ratings, bank=RatedBank("mentat") if is_mentats else None)
    return panel, wrong_options() if is_survey else {}


def _find_raters(flag: str, wanted: Sequence[str], ratings: Ratings) -> set[str]:
    raters, found = {row.rater for row in ratings}, set()
    for name in wanted:
        matches = [name] if name in raters else [rater for rater in raters if name_key(rater) == name_key(name)]
        if len(matches) != 1:
            choices = named("rater", map(repr, sorted(raters)))
            raise InputError(f"{flag} {name!r} is not one of the raters. Choose from {choices}.")
        found.add(matches[0])
    return found


def _to_fit(ratings: Ratings, left_out: Collection[str]) -> Ratings:
    """The other raters' scores, of the questions on which any of them compared two options."""
    rows = [row for row in ratings if row.rated and row.rater not in left_out]
    compared = {row.question for row in rows if len(row.rated) > 1}
    if not compared:
        raise InputError("That leaves no rater who rated two options of a question. Keep at least one.")
    return Ratings([row for row in rows if row.question in compared], ratings.option_names)


def _about_key(fitted: hbt_pyro.Labels, panel: Panel, check: RaterCheck, left_out: Collection[str]) -> Iterator[str]:
    """Its warnings, which name no rater."""
    if left_out:
        yield f"This answer key was fitted without {len(left_out)} of the panel's raters."
    if kept := check.suspects.keys() - left_out:
        yield f"This answer key includes {counted(len(kept), 'rater')} whose scores look unsound."
    yield from (*panel.warnings, *fitted.warnings)
    if waiting := [key for key, own in panel.questions.items() if not own.published and key not in fitted.labels]:
        yield f"No ratings yet, and no answer in the bank: {named('question', waiting)}."


def _read_mask(wrong: str) -> _Mask:
    if wrong in ("mentat", "none"):
        return wrong_options() if wrong == "mentat" else {}
    mask = read_mapping(wrong)
    if not isinstance(mask, dict):
        raise InputError(f'{wrong} must be JSON that maps a question to 0-based option indexes, as in {{"7": [0, 3]}}.')
    return mask
