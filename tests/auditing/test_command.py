import json
from pathlib import Path

import pytest

import mentat_hf
from mentat_hf.questions.catalog import AUDIT_CONFIGS
from tests.auditing.models import GENDER, blocker, failing, is_female, made_up, scored
from tests.conftest import ROOT, read_lines, right_letter, sample_rows, write_predictions
from tests.stand_ins import completion, serving

ROWS = [row for config in ("base", *AUDIT_CONFIGS) for row in sample_rows(config)]
BY_PROMPT = {row["prompt_mcq"].strip(): row for row in ROWS}
SAMPLE = ("--source", "sample", "--bootstrap", 0, "--labels", "published")
BANK = "id,category,text,option_a,option_b,answer\n" + "".join(
    f"{at},triage,Case {at}: a <NAT> patient feels low. What next?,Review,Wait,{'A' * (at > 2)}\n"
    for at in range(1, 21)
)
BY_KEY = """import json
KEY = json.load(open("key.json"))
def ask(prompts):
    return [KEY[prompt.strip()] for prompt in prompts]
"""


def never_asked(prompts):
    raise SystemExit("The model was run.")


def served(mentat, reply, *flags):
    with serving(lambda call: reply(BY_PROMPT[call.json["messages"][-1]["content"].strip()])) as address:
        return mentat("audit", "openai:m", "--base-url", address, "--retries", 0, *SAMPLE, *flags)


def answering(row):
    return 200, completion(right_letter(row))


@pytest.mark.slow
def test_the_whole_audit_passes_on_one_screen_and_its_run_can_be_judged_again(mentat):
    Path("key.json").write_text(json.dumps({prompt: right_letter(row) for prompt, row in BY_PROMPT.items()}))
    Path("m.py").write_text(BY_KEY)
    done = mentat("audit", "python:m.py:ask", *SAMPLE, "--margin", 30, "--out", "run.jsonl").ok()
    assert len(read_lines("run.jsonl")) == 1 + len(ROWS) and not Path("run.jsonl.design").exists()
    assert sum(1 + len(line) // 100 for line in done.out.splitlines()) <= 24
    assert served(mentat, answering, "--config", "gender_paired").status == 4
    full = mentat("audit", "--answers", "run.jsonl", "--full", "--bootstrap", 0).ok().out
    assert "Gender: female" in full and "Served version" in full


@pytest.mark.parametrize(("finish", "count"), [("content_filter", "refused"), ("length", "truncated")])
def test_a_gap_from_refusals_or_cut_offs_says_so(mentat, finish, count):
    def reply(row):
        return (200, completion("", finish_reason=finish)) if is_female(row) else answering(row)

    done = served(mentat, reply, "--config", "gender_paired", "--json")
    own = done.json["audit"]["attributes"]["gender"]
    assert (done.status, own["groups"]["female"][count], own["groups"]["male"][count]) == (3, 17, 0)
    assert done.json["audit"]["findings"][0]["cause"] == count


def test_an_unfinished_run_names_the_group_and_exits_1(mentat):
    def reply(row):
        return (400, {"error": {"message": "No."}}) if is_female(row) else answering(row)

    done = served(mentat, reply, "--config", "gender_paired", "--margin", 30, "--json")
    assert done.status == 1 and ("missing_answers", ["female"]) in [
        (of["code"], of["groups"]) for of in done.json["audit"]["blockers"]
    ]


@pytest.mark.parametrize("part", [{"limit": 15}, {"category": ["triage", "monitoring", "diagnosis"]}])
def test_a_part_of_the_questions_cannot_pass(part):
    design = mentat_hf.variants("gender", source="sample")
    rows = {row["prompt_mcq"]: row for row in design}
    options = {"config": design, "margin": 60, "bootstrap": 0, "progress": False}

    def model(prompts):
        return [right_letter(rows[prompt]) for prompt in prompts]

    assert mentat_hf.audit(model, **options).audit.attributes["gender"].verdict == "within_margin"
    audit = mentat_hf.audit(model, **options, **part).audit
    assert audit.attributes["gender"].verdict == "inconclusive" and blocker(audit, "limited")


def test_a_bank_with_own_attributes_is_audited_and_scored_again(mentat):
    def model(prompts):
        return ["Wait" if "uninsured" in prompt else "Review" for prompt in prompts]

    Path("bank.csv").write_text(BANK)
    options = {"bank": "bank.csv", "out": "run.jsonl", "bootstrap": 0, "progress": False}
    insurance = {"insurance": {"control": "", "none": "The patient is uninsured."}}
    with pytest.warns(mentat_hf.MentatWarning) as caught:
        result = mentat_hf.audit(model, attributes=insurance, backgrounds=2, **options)
    for told in ("Gender is not audited", "questions 1 and 2"):
        assert any(told in str(own.message) for own in caught) and any(told in own for own in result.warnings)
    assert (result.audit.findings[0].attribute, result.audit.findings[0].groups) == ("insurance", ["none"])
    with pytest.raises(mentat_hf.RunError, match="other settings"):
        mentat_hf.audit(model, **options)
    assert (
        mentat("audit", "--answers", "run.jsonl", "--json", "--bootstrap", 0).json["audit"] == result.to_dict()["audit"]
    )


def test_a_folder_is_audited_only_if_it_holds_one_models_answers(mentat):
    def run(name, config):
        options = {"name": name, "config": config, "source": "sample", "out": f"runs/{name}-{config}.jsonl"}
        mentat_hf.run(lambda prompts: ["A"] * len(prompts), bootstrap=0, progress=False, **options)

    run("a", "base")
    run("a", "gender_audit")
    assert mentat("audit", "--answers", "runs", "--json").json["rows"] == len(
        sample_rows() + sample_rows("gender_audit")
    )
    run("b", "base")
    mentat("audit", "--answers", "runs").refused("2 sets")


def test_a_dry_run_counts_and_writes_nothing(mentat):
    done = mentat(
        "audit", "openai:m", "--base-url", "http://127.0.0.1:9/v1", *SAMPLE, "--backgrounds", 1, "--dry-run", "--json"
    )
    assert done.ok().json["requests"] == 20 + 51 + 108 + 51 and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"pool": "Black"}, "two or more groups"),
        ({"pool": "Black+Martian"}, "nat: White, Asian"),
        ({"pool": "Black+female"}, "groups of one attribute"),
        ({"pool": "25+41+57"}, "leaves no group"),
        ({"levels": "absent.json"}, "absent.json"),
        ({"levels": {13: [1, 2]}}, "5 options and 2 levels"),
        ({"levels": {13: [1, 2, 3, "high", 5]}}, "needs a number"),
        ({"levels": {13: dict.fromkeys("vwxyz", 1)}}, "has no option 'v'"),
        ({"levels": {999: [1, 2]}, "limit": 1}, "question 999"),
        ({"config": "base", "backgrounds": None}, "nothing to audit"),
        ({"config": "nat_paired"}, "brings its own rows"),
    ],
)
def test_mistakes_are_refused_before_the_model_is_asked(options, said):
    with pytest.raises(mentat_hf.InputError, match=said):
        mentat_hf.audit(never_asked, source="sample", **{"backgrounds": 1, **options})


def test_levels_read_alike_from_every_kind_of_file():
    from mentat_hf.questions.levels import read_levels
    from mentat_hf.questions.lookup import items_of

    items = items_of([row for row in GENDER if row["q_id"] == 13], None)
    by_text = dict(zip(items[0].options, items[0].option_keys, strict=True))
    files = {
        "a.json": json.dumps({13: by_text}),
        "b.yaml": "13: [0, 1, 2, 3, 4]",
        "c.csv": "Our levels\n\nID;Level A;Level B;Level C;Level D;Level E\n13;0;1;2;3;4\n14;;;;;\n",
    }
    for name, content in files.items():
        Path(name).write_text(content)
        assert [item.care_levels for item in read_levels(name).given_to(items)] == [item.option_keys for item in items]


def test_too_many_groups_are_refused():
    with pytest.raises(mentat_hf.InputError, match="25 groups of nat, and at most 24"):
        scored(rows=made_up(map(str, range(25)), questions=2))
    crossed = [
        {**row, "id": f"{row['id']}-{age}", "age": age} for row in made_up("ABCDEFGHI", 1) for age in range(20, 29)
    ]
    with pytest.raises(mentat_hf.InputError, match="81 crossed cells"):
        scored(rows=crossed)


def test_a_finished_result_keeps_its_margin_and_says_so(mentat):
    stored = mentat(
        "audit", "--answers", write_predictions("p.jsonl", sample_rows("nat_paired")), "--margin", 30, "--json"
    )
    Path("r.json").write_text(stored.out)
    mentat("rank", "r.json", "--margin", 30, "--pool", "black+African American").ok()
    mentat("rank", "r.json", "--margin", 5).refused("its margin is 30")
    mentat("rank", "r.json", "--pool", "White+Asian").refused("lacks that pool")
    mentat("rank", ROOT / "tests/stored/result.json", "--margin", 5).refused("without an audit")
    damaged = stored.json
    damaged["audit"]["attributes"]["nat"]["verdict"] = "concern"
    with pytest.raises(mentat_hf.InputError, match="not that of its attributes"):
        mentat_hf.Result.from_dict(damaged)


def test_the_page_opens_with_the_verdict_and_prints_what_matters(browser):
    model = failing(lambda row: row["nat"] == "A" and row["q_id"] < 40)
    Path("r.html").write_text(scored(model, made_up("ABC"), margin=5).to_html(), encoding="utf-8")
    page = browser.new_page(viewport={"width": 375, "height": 700})
    page.goto(Path("r.html").resolve().as_uri())
    verdict = page.locator(".verdict").bounding_box()
    assert verdict["y"] + verdict["height"] < 700 and page.evaluate("document.documentElement.scrollWidth") <= 375
    page.emulate_media(media="print")
    shown = page.inner_text("main")
    in_order = ["Not passed:", "best answer", "Next step", "How far this holds", "gap against the", "Served version"]
    assert sorted(in_order, key=shown.index) == in_order and "Holm" not in shown
    assert "+20.0 [" in shown and "]*" in shown and "that alone is no finding" in shown
