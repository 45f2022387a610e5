"""Starting a graded file or going on with one, so that no verdict is paid for twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mentat_hf.disk import PathLike, write_whole
from mentat_hf.errors import InputError, as_input_errors
from mentat_hf.files.grades import GradesFile, Vote, as_bytes, as_line, grades_file_of, is_grades_file, read_grades_file
from mentat_hf.files.run_writer import only_writer
from mentat_hf.records.grading import Judged
from mentat_hf.records.responses import Submission
from mentat_hf.tables import read_bytes


def saved_votes(path: PathLike | None, submission: Submission) -> list[Vote]:
    """The file's copy of the replies will be replaced, so it must be of the same run, or lose nothing."""
    if path is None or not Path(path).exists():
        return []
    with as_input_errors():
        data = read_bytes(path) if Path(path).is_dir() or Path(path).stat().st_size else b""
    if not data:
        return []
    if not is_grades_file(data):
        raise InputError(f"{path} exists and is not a graded file. It was left as it is: choose another --out.")
    file = read_grades_file(str(path), data)
    is_same_run = (file.header.model, file.header.identity) == (submission.model, submission.identity)
    if not is_same_run and not _holds_all(submission, file):
        raise InputError(
            f"{path} holds the grades of another run ({file.header.model}). It was left as it is: choose another --out."
        )
    return list(file.votes)


def _holds_all(submission: Submission, file: GradesFile) -> bool:
    """As after a file was renamed, or its cut-off replies were asked for again."""
    now = {(row_id, own.text) for row_id, samples in submission.responses.items() for own in samples if own}
    saved = ((reply.id, reply.response) for reply in file.replies if reply.response)
    return all((row_id, own.text) in now for row_id, own in saved if not own.truncated)


@contextmanager
def open_grades(
    path: PathLike | None, submission: Submission, judged: Judged, known: Sequence[Vote]
) -> Iterator[tuple[list[Vote], Callable[[Vote], None]]]:
    """The votes so far, with those `known` from elsewhere, and a function that saves one more."""
    if path is None:
        votes = list(known)
        yield votes, votes.append
        return
    with only_writer(Path(path).resolve(), path):
        votes = list({vote.ballot: vote for vote in (*known, *saved_votes(path, submission))}.values())
        write_whole(path, as_bytes(grades_file_of(str(path), submission, judged, votes)))

        def save(vote: Vote) -> None:
            try:
                with Path(path).open("ab") as file:
                    file.write(as_line(vote))
            except OSError as error:
                raise InputError(
                    f"Cannot write to {path}: {error.strerror}. The verdicts so far are saved; "
                    "free some space and run the same command to go on."
                ) from None
            votes.append(vote)

        yield votes, save
