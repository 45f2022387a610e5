from argparse import ArgumentParser, Namespace

import mentat_hf
from mentat_hf.cli import output

PURPOSE = "print the folder to pass to lm-eval as --include_path"


def configure(parser: ArgumentParser) -> None:
    """It takes no flags."""


def main(options: Namespace) -> int:
    print(mentat_hf.lm_eval_path())
    return output.DONE
