import os
import sys
import warnings

from mentat_hf.cli.arguments import parse
from mentat_hf.errors import MentatError, MentatWarning

USER_MISTAKE, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)

    import hbt_pyro
    from mentat_hf.cli import commands

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        with warnings.catch_warnings():
            # The commands print these themselves, from the result.
            warnings.simplefilter("ignore", MentatWarning)
            warnings.simplefilter("ignore", hbt_pyro.FitWarning)
            status: int = getattr(commands, options.command.replace("-", "_"))(options)
        sys.stdout.flush()
    except MentatError as error:
        commands.tell(f"error: {error}")
        return USER_MISTAKE
    except KeyboardInterrupt:
        commands.tell(
            "Interrupted."
            + " The replies so far are saved: run the same command to go on." * (options.command == "run")
        )
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains again as it exits.
        return BROKEN_PIPE
    return status
