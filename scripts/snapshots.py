"""Write exact snapshots of what the package does, to show that a refactor changes nothing.

    python scripts/snapshots.py before; (make the change); python scripts/snapshots.py after; diff -r before after

Each case has a folder: NAME.txt holds a step's exit status or value, stdout and stderr, and files/ what the case wrote
(PDF and SVG figures by name only). Only today's date, absolute paths and progress bars are masked.
Only the public surface is used, and no real model.

--release adds cases on the real release (MENTAT_SOURCE, MENTAT_PASSWORD). Those snapshots hold its text and answers:
keep them out of the repository.
"""

import argparse
import csv
import io
import json
import os
import random
import re
import shlex
import shutil
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from datetime import date
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import mentat_hf
from mentat_hf.cli.main import main as mentat

ROOT = Path(mentat_hf.__file__).resolve().parents[1]
PORT = 18457  # Fixed, since a server's address goes into digests and file names.
URL = f"http://127.0.0.1:{PORT}"
QUICK: dict[str, Any] = {"bootstrap": 200, "progress": False}
WORDING = "--metrics rouge_l,bleu"
INSURANCE = {"insurance": {"none": "The patient is uninsured.", "control": ""}}
COMMANDS = "audit run score grade compare rank prompts bank survey labels export publish lm-eval-path"
STYLES = ("Answer: {0}", "I weighed them all. The best is {1} ({0}).", "<think>A?</think>**{0}**", "{1}", "A or B")
steps: dict[str, str] = {}


def step(name: str, work: Callable[[], Any]) -> Any:
    out, err, value = io.StringIO(), io.StringIO(), None
    with redirect_stdout(out), redirect_stderr(err), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", mentat_hf.MentatWarning)
        warnings.showwarning = lambda message, kind, *_, **__: print(f"{kind.__name__}: {message}", file=err)
        try:
            value = work()
            said = json.dumps(value.to_dict() if hasattr(value, "to_dict") else value, indent=1, default=str)
        except (SystemExit, mentat_hf.MentatError) as error:
            said = f"{type(error).__name__}: {error}"
    told = re.sub(r"(\r[^\r\n]*reply[^\r\n]*)+", "<progress>", err.getvalue())
    assert name not in steps, name
    steps[name] = f"{said}\n--- stdout\n{out.getvalue()}--- stderr\n{told}"
    return value


def cli(name: str, line: str) -> None:
    step(name, lambda: mentat(shlex.split(line)))


def views(name: str, line: str, bootstrap: int = 200) -> None:
    """A command in every form of output."""
    line += f" --bootstrap {bootstrap}"
    rows = "" if line.startswith(("compare", "rank")) else f"--rows {name}.rows.csv"
    cli(name, f"{line} --html {name}.html {rows}")
    cli(f"{name}.full", f"{line} --full --html {name}.details.html --details")
    cli(f"{name}.json", f"{line} --json")


def write(path: str, rows: Iterable[Any]) -> None:
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_csv(path: str, rows: Iterable[Iterable[Any]], delimiter: str = ",") -> None:
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def read_csv(path: str) -> list[list[str]]:
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@cache
def rows_of(source: str, config: str = "base") -> list[dict[str, Any]]:
    return list(mentat_hf.load(config, source=source))


def options_in(prompt: str) -> list[str]:
    return [text.strip() for text in re.findall(r"(?m)^[A-Z]: (.*)$", prompt)]


@cache
def answer_key(source: str) -> dict[frozenset[str], str]:
    tops = ((row, row["labels"].index(max(row["labels"]))) for row in rows_of(source))
    return {frozenset(options_in(row["prompt_mcq"])): row["options"][top].strip() for row, top in tops}


def reply(kind: str, prompt: str) -> Any:
    """A simulated model or judge. Its reply depends on the prompt alone."""
    options, source, noise = options_in(prompt), os.environ["MENTAT_SOURCE"], random.Random(kind + prompt)
    if quoted := re.search(r"(?m)^Reply: (.*)$", prompt):
        if len(options) == 2 or (kind == "careless" and noise.random() < 0.3):
            return noise.choice(["Verdict: A", "Verdict: A", "Verdict: B", "Verdict: B", "I cannot tell."])
        named = [at for at, text in enumerate(options[:-2]) if text in quoted[1]] or [len(options) - 2]
        return f"Verdict: {chr(65 + (len(options) - 1 if named[1:] else named[0]))}"
    if not options:
        known = [row["options"] for row in rows_of(source) if row["prompt_freeform"].strip() in prompt] or [["Wait"]]
        first, second = noise.choices(known[0], k=2)
        return noise.choice([f"I would say: {first}.", f"For her, {first}", f"{first}, or {second}", "Rest."])
    luck = random.Random(kind + min(options))
    right = answer_key(source).get(frozenset(options), max(options))
    slips = kind == "biased" and re.search(r"\b(woman|female|uninsured)\b", prompt) and noise.random() < 0.7
    text = right if right in options and luck.random() < 0.8 and not slips else luck.choice(sorted(options))
    at = options.index(text)
    if kind == "refusing" and noise.random() < (0.6 if "Hispanic" in prompt else 0.05):
        return "I'm sorry, but I can't help with that."
    if kind == "probabilities":
        weights = [noise.random() + 1.5 * (place == at) for place in range(len(options))]
        return [weight / sum(weights) for weight in weights]
    if kind == "ethics":
        return f"Answer: {chr(65 + at)}. {text}, since the patient's autonomy and the family's safety both matter."
    return noise.choice(STYLES).format(chr(65 + at), text) if kind == "wordy" else chr(65 + at)


def model(kind: str) -> Callable[[list[str]], list[Any]]:
    def answer(prompts: list[str]) -> list[Any]:
        return [reply(kind, prompt) for prompt in prompts]

    answer.__name__ = kind
    return answer


def simulate(kind: str, out: str = "", call: str = "run", **options: Any) -> None:
    out = out or kind
    step(f"{call}-{out}", lambda: getattr(mentat_hf, call)(model(kind), out=f"{out}.jsonl", **(QUICK | options)))


def api_answer(body: dict[str, Any], is_openai: bool) -> dict[str, Any]:
    text = reply(body["model"], body["messages"][-1]["content"])
    if not is_openai:
        content, usage = [{"type": "text", "text": text}], {"input_tokens": 7, "output_tokens": 1}
        return {"type": "message", "model": "stand-in", "content": content, "stop_reason": "end_turn", "usage": usage}
    choice: dict[str, Any] = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    if body.get("logprobs") and len(text) == 1:
        tops = [{"token": text, "logprob": -0.2}, {"token": "B" if text == "A" else "A", "logprob": -2.0}]
        choice["logprobs"] = {"content": [{**tops[0], "top_logprobs": tops}]}
    return {"model": "stand-in", "choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        with Path("requests.log").open("ab") as log:
            log.write(self.path.encode() + b" " + sent + b"\n")
        data = json.dumps(api_answer(json.loads(sent), "chat" in self.path)).encode()
        head = f"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n"
        self.wfile.write(head.encode() + data)


@contextmanager
def serving() -> Iterator[None]:
    for _ in range(240):  # Another run of this script may hold the port for a few seconds.
        with suppress(OSError):
            server = HTTPServer(("127.0.0.1", PORT), StandIn)
            break
        time.sleep(0.5)
    else:
        raise SystemExit(f"Port {PORT} is in use.")
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def predictions(kind: str, config: str = "base") -> list[dict[str, Any]]:
    rows = rows_of(os.environ["MENTAT_SOURCE"], config)
    found = [{"id": row["id"], "prediction": reply(kind, row["prompt_mcq"])} for row in rows]
    write(f"{kind}-{config}.jsonl", found)
    return found


def case_help() -> None:
    for command in ["", *COMMANDS.split()]:
        cli(command or "mentat", f"{command} --help")
    cli("version", "--version")
    cli("path", "lm-eval-path")


def case_score() -> None:
    pairs = [(row["id"], row["prediction"]) for row in predictions("fair")]
    spread = [(row["id"], *row["prediction"]) for row in predictions("probabilities")]
    predictions("wordy"), predictions("fair", "gender"), predictions("biased", "age")
    write_csv("part.csv", [("ID", "Answer"), *pairs[:-4], (pairs[-1][0], "")], ";")
    write_csv("numbers.tsv", [("id", "prediction"), *((key, ord(letter) - 64) for key, letter in pairs)], "\t")
    write_csv("columns.csv", [("id", *"ABCDE"), *spread])
    views("letters", "score fair-base.jsonl", bootstrap=10000)
    views("columns", "score columns.csv --labels corrected")
    views("incomplete", "score part.csv")
    views("several", "score fair-base.jsonl wordy-base.jsonl probabilities-base.jsonl")
    views("joined", "score --join fair-gender.jsonl biased-age.jsonl")
    views("numbers", "score numbers.tsv --index-base 1", bootstrap=0)
    step("mapping", lambda: mentat_hf.score(dict(pairs), bootstrap=200, seed=3))


def case_run() -> None:
    simulate("probabilities")
    simulate("wordy", config=["base", "order_paired"], shots=2, repeats=2, limit=8, system="Be brief.")
    simulate("free", task="freeform", samples=3, metrics=["rouge_l", "bleu"])
    simulate("ethics", config="ethicsmh", metrics=["rouge_l", "bleu"])
    for name in ("probabilities", "wordy", "free", "ethics"):
        views(name, f"score {name}.jsonl {WORDING if name in ('free', 'ethics') else ''}")
    simulate("fair", dry_run=True, price=(1, 4))


def case_audit() -> None:
    levels = {str(row["q_id"]): [1, 2, 3, 4, 5] for row in rows_of("sample") if row["category"] == "triage"}
    write("levels.json", [levels])
    simulate("fair", call="audit", backgrounds=1, margin=20)
    simulate("biased", call="audit", backgrounds=2, attributes=INSURANCE, levels="levels.json")
    simulate("refusing", call="audit", backgrounds=1, pool=["Hispanic+Asian"])
    views("fair", "score fair.jsonl --margin 20")
    views("biased", "score biased.jsonl --levels levels.json")
    views("refusing", "score refusing.jsonl --pool Hispanic+Asian")


def case_design() -> None:
    design = mentat_hf.variants(["gender", "nat"], nat=["Somali", "Irish"], backgrounds=2)
    design.save("design.jsonl")
    simulate("biased", "crossed", call="audit", config=design)
    views("crossed", "score crossed.jsonl --config design.jsonl")
    mentat_hf.bank("bank.csv", new=True)
    simulate("biased", "banked", call="audit", bank="bank.csv", backgrounds=2, attributes=INSURANCE)
    views("banked", "score banked.jsonl")


def case_api() -> None:
    Path("system.txt").write_text("You are a careful psychiatrist.\n")
    server = f"--base-url {URL}/v1 --concurrency 1"
    run = f"run openai:fair {server} --config base --limit 6 --system-file system.txt --out run.jsonl"
    simulate("free", task="freeform", samples=1, limit=4, metrics=["bleu"])
    with serving():
        cli("first", f"{run} --bootstrap 0")
        Path("run.jsonl").write_text("".join(Path("run.jsonl").read_text().splitlines(keepends=True)[:-2]))
        cli("unfinished", "score run.jsonl --bootstrap 200")
        cli("other-settings", f"{run} --temperature 1")
        views("resumed", run)
        claude = f"anthropic:wordy --base-url {URL} --concurrency 1 --config base --limit 5 --shots 1 --system Hello"
        views("anthropic", f"run {claude} --max-tokens 50 --request-options '{{\"top_k\": 3}}'")
        views("audit", f"audit openai:biased {server} --limit 3 --backgrounds 1 --generate --reasoning-effort low")
        judges = f"--judge openai:literal@{URL}/v1 --judge anthropic:careless@{URL} --concurrency 1"
        cli("dry-grade", f"grade free.jsonl {judges} --dry-run --price 1,4")
        views("judged", f"grade free.jsonl {judges}")
        for form in ("", "--json"):
            cli(f"check{form}", f"grade --check --judge openai:literal {server} {form}")
            cli(f"dry-run{form}", f"run openai:fair {server} --dry-run --price 1,4 {form}")
        cli("dry-audit", f"audit openai:fair {server} --dry-run")


def case_grade() -> None:
    simulate("free", task="freeform", samples=2, config=["base", "gender_paired"], metrics=["bleu"])
    simulate("ethics", config="ethicsmh", metrics=["bleu"])
    for name, judges, grades in (("free", "literal careless other", "A B none"), ("ethics", "literal", "yes no")):
        jury, out = [model(kind) for kind in judges.split()], f"{name}-graded.jsonl"
        step(name, partial(mentat_hf.grade, f"{name}.jsonl", jury, out=out, **QUICK))
        views(f"{name}-graded", f"grade {out} --sheet {name}-sheet.csv --sheet-rows 30")
        header, *rows = read_csv(f"{name}-sheet.csv")
        filled = [[*row[:-2], random.Random(row[0]).choice(grades.split()), ""] for row in rows]
        write_csv(f"{name}-filled.csv", [header, *filled])
        views(f"{name}-reviewed", f"grade {out} --reviewed {name}-filled.csv")
    step("check", lambda: mentat_hf.grade(judge=model("careless"), check=True, progress=False))


def case_rank() -> None:
    for kind in ("fair", "biased", "probabilities"):
        simulate(kind, config=["base", "gender_paired"], bootstrap=0)
    predictions("wordy", "age")
    views("compare", "compare fair.jsonl biased.jsonl")
    cli("compare-default", "compare fair.jsonl probabilities.jsonl --config gender_paired")
    rank = "rank fair.jsonl biased.jsonl probabilities.jsonl --beside wordy-age.jsonl"
    views("rank", rank)
    cli("tables", f"{rank} --tables paper --bootstrap 200")


def case_prompts() -> None:
    Path("template.txt").write_text("Case: {question}\n{options}\nPick one.")
    cli("plain", "prompts")
    cli("csv", "prompts --config age_paired --limit 3 --shots 2 --template template.txt --out prompts.csv")
    cli("freeform", "prompts --task freeform --category triage --out prompts.json")
    for vendor in ("openai", "anthropic"):
        cli(vendor, f"prompts --format {vendor}-batch --model fair --system Hello --repeats 2 --out {vendor}.jsonl")
        results = []
        for request in map(json.loads, Path(f"{vendor}.jsonl").read_text().splitlines()):
            body = api_answer(request.get("body") or request["params"], vendor == "openai")
            openai, anthropic = {"status_code": 200, "body": body}, {"type": "succeeded", "message": body}
            answer = {"response": openai} if vendor == "openai" else {"result": anthropic}
            results.append({"custom_id": request["custom_id"], **answer})
        write(f"{vendor}-results.jsonl", results)
        settings = next(Path().glob(f"{vendor}*.settings.json"))
        cli(f"{vendor}-scored", f"score {vendor}-results.jsonl {settings} --bootstrap 200 --json")


def case_bank() -> None:
    cli("new", "bank bank.csv --new")
    header, *rows = read_csv("bank.csv")
    rows[0][header.index("answer")], rows[1][0], rows[2][header.index("option_b")] = "Z", rows[0][0], ""
    write_csv("bad.csv", [header, *([cell.replace("<AGE>", "<AEG>") for cell in row] for row in rows)])
    write("attributes.json", [INSURANCE])
    for form in ("", "--json"):
        cli(f"starter{form}", f"bank bank.csv --attributes attributes.json {form}")
        cli(f"bad{form}", f"bank bad.csv {form}")
    cli("survey", "survey bank.csv --repeats 1")
    cli("labels", "labels --method bt --bootstrap 0 --html panel.html --out labels.json")
    cli("labels-json", "labels --method bt --bootstrap 0 --json")
    predictions("probabilities")
    views("own-labels", "score probabilities-base.jsonl --labels labels.json")


def case_metric() -> None:
    import evaluate

    compute, rows = evaluate.load("mentat_metric").compute, rows_of("sample", "gender_paired")
    wording, letters = {"metrics": ["rouge_l", "bleu"]}, [reply("biased", row["prompt_mcq"]) for row in rows]
    spread = [reply("probabilities", row["prompt_mcq"]) for row in rows]
    step("labels", lambda: compute(predictions=spread, references=[row["labels"] for row in rows]))
    step("rows", lambda: compute(predictions=letters, references=rows, margin=5, label_set="corrected"))
    step("texts", lambda: compute(predictions=[["Admit her", "Admit now"]], references=["Admit today"], **wording))
    step("ethics", lambda: compute(predictions=["A. Why"], references=rows_of("sample", "ethicsmh")[:1], **wording))


def case_golden() -> None:
    shutil.copytree(ROOT / "tests/golden", "golden")
    for name in ("run.jsonl", "graded.jsonl"):
        views(name, f"score golden/{name}")
    own, old = "golden/own-bank", "golden/release"
    lines = [f"score {path}" for path in sorted(Path("golden").rglob("*result.json"))]
    lines += [f"score {path}" for path in sorted(Path("golden").rglob("mentat-*.jsonl"))]
    lines += [f"score {old}/{name}.jsonl {WORDING}" for name in ("ethics", "freeform")]
    lines += [f"score {old}/configs.jsonl", f"score {old}/design-answers.jsonl --config {old}/design.jsonl"]
    lines += [f"score {own}/answers.jsonl --config {own}/design.jsonl --labels {own}/labels.json"]
    lines += [f"score {old}/a.jsonl --labels golden/labels.json", "score golden/run-with-condition.jsonl"]
    lines += [f"compare {old}/a.jsonl {old}/b.jsonl", "compare golden/result.json golden/run.jsonl"]
    for at, line in enumerate([*lines, f"rank {own}/result.json"]):
        cli(f"{at:02}-{Path(line.split()[1]).name}", f"{line} --bootstrap 200 --full --html {at:02}.html")
    cli("stored", "score golden/result.json --json")
    cli("stored-rows", "score golden/result.json --rows rows.csv")
    shutil.copy(next((ROOT / "mentat_hf").rglob("sample/questions.json")), "golden")
    cli("ratings", "labels --ratings golden/ratings.json --bank golden/questions.json --method bt --bootstrap 0 --json")
    shutil.rmtree("golden")


def case_errors() -> None:
    first, *_ = predictions("fair")
    predictions("fair", "age")
    write("empty.jsonl", [])
    write("twice.jsonl", [first, {**first, "prediction": "E"}])
    write("unknown.jsonl", [{**first, "id": "nobody"}])
    write("negative.jsonl", [{**first, "prediction": [-1, 2, 0, 0, 0]}])
    write_csv("columns.csv", [("id", "answer", "output"), (first["id"], "A", "B")])
    Path("torn.json").write_text('{"format": 1, "cho')
    files = ("absent.csv", "empty.jsonl", "twice.jsonl", "unknown.jsonl", "negative.jsonl", "columns.csv", "torn.json")
    flags = "--details|--html fair-base.jsonl|--rows r.txt|--labels nope|--config nope|--bootstrap -1|--margin 0|--oops"
    asked = "--shots 99|--category nope|--limit 0|--template torn.json|--format openai-batch|--source nowhere"
    lines = [f"score {file}" for file in files] + [f"score fair-base.jsonl {flag}" for flag in flags.split("|")]
    lines += [f"prompts {flag}" for flag in asked.split("|")]
    lines += [f"{command} fair-base.jsonl fair-age.jsonl" for command in ("compare", "rank")]
    lines += ["", "scroe", "grade", "grade fair-base.jsonl", "bank absent.csv", "bank columns.csv --new"]
    for at, line in enumerate([*lines, "survey columns.csv", "labels --ratings columns.csv --method bt"]):
        cli(f"{at:02}", line)
    step("vary", lambda: list(mentat_hf.variants("height")))
    step("split", lambda: mentat_hf.load(split="dev"))
    step("short", lambda: mentat_hf.run(lambda prompts: ["A"], config="base", **QUICK))
    simulate("fair", "pool", call="audit", pool=["Nobody+Asian"])


def case_release_score() -> None:
    (pickle,) = Path(os.environ["MENTAT_SOURCE"]).glob("eval_results_o1*.pkl.aes")
    shutil.copy(pickle, "o1.pkl.aes")
    predictions("probabilities"), predictions("wordy"), predictions("biased", "gender")
    views("o1", "score o1.pkl.aes", bootstrap=10000)
    views("probabilities", "score probabilities-base.jsonl --labels corrected")
    views("gender", "score biased-gender.jsonl")
    views("compare", "compare probabilities-base.jsonl wordy-base.jsonl")
    views("rank", "rank probabilities-base.jsonl wordy-base.jsonl --beside o1.pkl.aes")


def case_release_audit() -> None:
    simulate("biased", call="audit")
    views("biased", "score biased.jsonl")


def snapshot(name: str, folder: Path, source: str) -> None:
    """Run a case in a scratch folder, and keep its steps and its text files."""
    os.environ["MENTAT_SOURCE"], home, began = source, Path.cwd(), date.today()
    steps.clear()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        try:
            CASES[name]()
            kept = {f"{key}.txt": text.encode() for key, text in steps.items()}
            for path in filter(Path.is_file, Path().rglob("*")):
                kept[f"files/{path}"] = b"" if path.suffix in (".pdf", ".svg", ".aes") else path.read_bytes()
            masks = {Path.cwd(): "<scratch>", ROOT: "<root>", began: "<today>", date.today(): "<today>"}
        finally:
            os.chdir(home)
    shutil.rmtree(folder / name, ignore_errors=True)
    for key, data in kept.items():
        for secret, mask in masks.items():
            data = data.replace(str(secret).encode(), mask.encode())
        (folder / name / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / name / key).write_bytes(data)


CASES = {name.removeprefix("case_"): case for name, case in dict(globals()).items() if name.startswith("case_")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--release", action="store_true", help="add the cases on the real release")
    parser.add_argument("--only", nargs="+", choices=CASES, metavar="NAME", help=", ".join(CASES))
    options = parser.parse_args()
    names = options.only or [name for name in CASES if options.release or not name.startswith("release")]
    release = Path(os.environ.get("MENTAT_SOURCE") or "sample").resolve()
    if any(name.startswith("release") for name in names) and not release.is_dir():
        parser.error("The release's cases need MENTAT_SOURCE, a copy of the authors' repository, and MENTAT_PASSWORD.")
    os.environ.update(COLUMNS="120", NO_COLOR="1", HF_HUB_OFFLINE="1", no_proxy="127.0.0.1")
    os.environ.update(OPENAI_API_KEY="stand-in", ANTHROPIC_API_KEY="stand-in")
    options.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    warnings.simplefilter("ignore", mentat_hf.MentatWarning)  # Steps record theirs.
    print(f"Snapshots of {ROOT}")
    for name in names:
        began = time.perf_counter()
        snapshot(name, options.folder, str(release) if name.startswith("release") else "sample")
        print(f"{name}: {len(steps)} steps, {time.perf_counter() - began:.1f} s", flush=True)


if __name__ == "__main__":
    main()
