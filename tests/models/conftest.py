import pytest

import mentat_hf
from tests.conftest import sample_rows
from tests.stand_ins import completion, message, serving

QUICK = {"source": "sample", "config": "base", "limit": 3, "bootstrap": 0, "progress": False, "out": "run.jsonl"}


class Server:
    """Answers B on either vendor's route, unless `respond` gives something else."""

    def __init__(self):
        self.calls, self.respond, self.address = [], lambda call: None, None

    def __call__(self, call):
        self.calls.append(call)
        return self.respond(call) or (200, message("B") if call.path.endswith("/messages") else completion("B"))

    @property
    def bodies(self):
        return [call.json for call in self.calls]

    def run(self, model="openai:m", **options):
        return mentat_hf.run(model, **{"base_url": self.address, "concurrency": 1, "retries": 0, **QUICK, **options})


@pytest.fixture
def _no_certificates(monkeypatch, tmp_path):
    """Loading them takes most of a short run's time, and a stand-in speaks plain HTTP."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture
def server(_no_certificates):
    own = Server()
    with serving(own) as own.address:
        yield own


def question_of(call):
    return call.json["messages"][-1]["content"]


def first_only(server, answer):
    server.respond = lambda call: answer if len(server.calls) == 1 else None


def short_rows(config):
    """With only the end of each question, for models that take time over every token."""

    def short(row):
        question = " ".join(row["question"].split()[-8:])
        return {
            name: text.replace(row["question"], question) if isinstance(text, str) else text
            for name, text in row.items()
        }

    return list(map(short, sample_rows(config)))
