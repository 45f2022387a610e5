"""A key goes to one server only. Every key here is made up, and every server is a loopback one."""

from contextlib import ExitStack
from pathlib import Path

import pytest

import mentat_hf
from tests.conftest import write_predictions
from tests.judge.judges import graded, open_rows, right_text
from tests.models.conftest import Server
from tests.stand_ins import api_error, completion, serving

pytestmark = pytest.mark.filterwarnings("ignore::mentat_hf.MentatWarning")

SECRETS = {
    "OPENAI_API_KEY": "secret-openai",
    "OPENAI_ORG_ID": "secret-org",
    "ANTHROPIC_API_KEY": "secret-anthropic",
    "FIRST_KEY": "secret-first",
    "SECOND_KEY": "secret-second",
}
OPENAI = {"OPENAI_API_KEY", "OPENAI_ORG_ID"}


@pytest.fixture
def servers(monkeypatch, _no_certificates):
    for variable, value in SECRETS.items():
        monkeypatch.setenv(variable, value)
    made = [Server() for _ in range(3)]
    with ExitStack() as stack:
        for server in made:
            server.address = stack.enter_context(serving(server))
        for vendor in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{vendor}_BASE_URL", made[0].address)
        yield made


def received(server):
    assert server.calls
    return {name for name, value in SECRETS.items() for call in server.calls if value in f"{call.headers}{call.body}"}


def jury(*judges, **options):
    row = open_rows()[0]
    return graded({row["id"]: right_text(row)}, list(judges), retries=0, **options)


@pytest.mark.parametrize(("vendor", "default"), [("openai", OPENAI), ("anthropic", {"ANTHROPIC_API_KEY"})])
def test_in_a_jury_each_server_gets_its_own_key_and_no_other(servers, vendor, default):
    _, with_key, without = servers
    result = jury(
        f"{vendor}:a",
        f"{vendor}:b@{with_key.address},key-env=FIRST_KEY",
        f"{vendor}:c@{without.address}",
        out="graded.jsonl",
    )
    assert list(map(received, servers)) == [default, {"FIRST_KEY"}, set()]
    assert {body["model"] for body in with_key.bodies} == {"b"}
    stored = Path("graded.jsonl").read_text() + str(result.to_dict())
    assert "secret" not in stored and "FIRST_KEY" not in stored


def test_the_default_key_is_not_guessed_for_one_of_several_addresses(servers, capsys):
    _, first, second = servers
    first.respond = lambda call: (401, api_error("No key"))
    jury(f"openai:a@{first.address}", f"anthropic:b@{second.address}")
    assert received(first) == received(second) == set()
    assert "openai:NAME@URL,key-env=VARIABLE" in capsys.readouterr().err


def test_one_server_gets_the_default_key_as_released(servers):
    _, first, second = servers
    jury(f"openai:a@{first.address}", f"openai:b@{first.address}/v1")
    second.run()
    assert received(first) == received(second) == OPENAI


def test_base_url_is_the_default_keys_server(servers):
    _, first, second = servers
    jury("openai:a", f"openai:b@{second.address}", base_url=first.address)
    assert (received(first), received(second)) == (OPENAI, set())


@pytest.mark.parametrize("vendor", ["openai", "anthropic"])
def test_other_credentials_in_the_environment_stay_with_the_default_key(servers, monkeypatch, vendor):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", SECRETS["ANTHROPIC_API_KEY"])
    headers = "Gateway-Auth: secret-second\nAuthorization: Bearer secret-second\nx-api-key: secret-second"
    monkeypatch.setenv(f"{vendor.upper()}_CUSTOM_HEADERS", headers)
    usual, first, second = servers
    jury(f"{vendor}:a", f"{vendor}:b@{first.address},key-env=FIRST_KEY", f"{vendor}:c@{second.address}")
    assert "SECOND_KEY" in received(usual) and (received(first), received(second)) == ({"FIRST_KEY"}, set())


def test_the_tested_model_has_its_own_key_and_a_new_key_goes_on_with_the_run(servers):
    server = servers[1]
    server.respond = lambda call: (500, api_error("Busy, secret-first")) if len(server.calls) == 1 else None
    first = server.run(f"openai:m@{server.address},key-env=FIRST_KEY", base_url=None, out=None)
    assert (first.model, first.missing_rows, received(server)) == ("openai:m", 1, {"FIRST_KEY"})
    assert server.run("openai:m,key-env=SECOND_KEY", out=None).complete and len(server.calls) == 4
    (file,) = Path().iterdir()
    assert "secret" not in file.read_text() and "KEY" not in file.name + file.read_text()


@pytest.mark.parametrize(
    ("model", "base_url", "judge", "keys"),
    [
        ("openai:m", "{other}", "openai:j", (OPENAI, set())),
        ("openai:m", None, "openai:j@{other}", (OPENAI, set())),
        ("openai:m,key-env=FIRST_KEY", "{other}", "openai:j", (OPENAI, {"FIRST_KEY"})),
        ("openai:m,key-env=FIRST_KEY", None, "openai:j@{other},key-env=SECOND_KEY", ({"FIRST_KEY"}, {"SECOND_KEY"})),
    ],
)
def test_the_rule_covers_an_audited_model_and_its_judge(servers, model, base_url, judge, keys):
    usual, other, _ = servers
    for server in (usual, other):
        server.respond = lambda call: (200, completion("Verdict: A"))
    asked = {"source": "sample", "config": "gender_paired", "limit": 4, "bootstrap": 0, "progress": False}
    address = base_url and other.address
    mentat_hf.audit(model, judge=judge.format(other=other.address), base_url=address, **asked)
    assert (received(usual), received(other)) == keys


def test_a_key_that_would_reach_two_servers_is_refused_before_anything_is_sent(servers):
    _, first, second = servers
    for judges in [
        (f"openai:a@{first.address},key-env=FIRST_KEY", f"anthropic:b@{second.address},key-env=FIRST_KEY"),
        ("openai:a", f"openai:b@{second.address},key-env=OPENAI_API_KEY"),
    ]:
        with pytest.raises(mentat_hf.InputError, match="would go to both"):
            jury(*judges)
    with pytest.raises(mentat_hf.InputError, match="would go to several servers"):
        jury("openai:a", f"openai:b@{second.address}", request_options={"extra_headers": {"X-Api-Key": "secret"}})
    assert not any(server.calls for server in servers)


@pytest.mark.parametrize(
    ("suffix", "said"),
    [
        (",key=sk-pasted1", "never written"),
        (", api_key=pasted1", "never written"),
        (",key-env=sk-pasted1", "never written"),
        (",key-env=", "without a $"),
        (",key-env=gsk_pasted1", "never the key itself"),
        (",key-env=ABSENT_KEY", "ABSENT_KEY, which is not set"),
    ],
)
def test_a_pasted_key_is_refused_and_not_quoted(servers, mentat, suffix, said):
    write_predictions("open.jsonl", open_rows(), right_text)
    model = f"openai:m@{servers[1].address}{suffix}"
    for command in (("run", model, "--source", "sample"), ("grade", "open.jsonl", "--judge", model)):
        assert "pasted1" not in mentat(*command).refused(said).err
    assert [path.name for path in Path().iterdir()] == ["open.jsonl"] and not servers[1].calls


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
def test_no_key_follows_a_redirect_to_another_server(servers, model):
    _, first, second = servers
    first.respond = lambda call: (307, b"", {"Location": second.address + call.path})
    assert first.run(model, limit=1, request_options={"extra_headers": {"X-Token": "secret-first"}}).complete
    assert len(received(first)) > 1 and received(second) == set()
