"""Ratings of questions that have been reworded or removed since. They are known by wording, as ids may change too."""

from collections.abc import Iterable, Mapping, Sequence

from mentat_hf.errors import named

IdByWording = Mapping[str, str]


def lost_to_edits(files: Sequence[IdByWording], bank: IdByWording) -> list[str]:
    """What one rater rated in these files, by the id that it had then, and has not made up for since."""
    rated = {wording for file in files for wording in file}
    lost = {}
    for file in files:
        ids_rated_since = {bank[wording] for wording in (rated & bank.keys()) - file.keys()}
        if ids_rated_since and rated >= bank.keys():
            continue
        for wording, question in file.items():
            if wording not in bank and question not in ids_rated_since:
                lost[wording] = question
    return list(lost.values())


def about_edits(lost: Iterable[str]) -> list[str]:
    if not (questions := sorted(lost, key=lambda question: (len(question), question))):
        return []
    return [
        f"Edited or removed after it was rated, so {len(questions)} of the ratings "
        f"{'is' if len(questions) == 1 else 'are'} not used: {named('question', questions)}. "
        "That goes by the q_id at the time of the rating."
    ]
