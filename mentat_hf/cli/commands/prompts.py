import sys
from argparse import ArgumentParser, Namespace

from mentat_hf.cli import flags, output

PURPOSE = "write ids and prompts, for running your own inference"


def configure(parser: ArgumentParser) -> None:
    flags.add_source(parser)
    flags.add_selection(parser, "base")
    parser.add_argument(
        "--out", metavar="FILE", help=".jsonl, .json, .csv, .tsv or .parquet (default: JSONL on standard output)"
    )


def main(options: Namespace) -> int:
    from mentat_hf.api.prompting import Selection, make_condition, make_plan
    from mentat_hf.data.catalog import Catalog
    from mentat_hf.files.prompts import as_jsonl, write_prompts

    selection = Selection(options.config or "base", **flags.pick(options, ("limit", "shots")))
    plan = make_plan(selection, make_condition(**flags.pick(options, ("task", "seed"))), Catalog(options.source))
    rows = [(item.id, prompt) for item, prompt in zip(plan.items, plan.prompts, strict=True)]
    output.warn(plan.items[0].benchmark.notices)
    if options.out:
        output.check_output(options.out, [*(options.config or ()), options.source])
        write_prompts(options.out, rows)
        output.tell(f"Wrote {len(rows)} prompts to {options.out}.")
    else:
        sys.stdout.write(as_jsonl(rows))
    return output.DONE
