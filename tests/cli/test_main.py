"""What goes wrong around a command gives a message, never a traceback."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mentat_hf.hub import lm_eval_tasks
from tests.conftest import process


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(("redirection", "said"), [(">/dev/full", "No space"), (">&-", "closed")])
def test_an_output_that_cannot_be_written(redirection, said):
    process("bash", "-c", f'"$0" -m mentat_hf prompts --source sample {redirection}', sys.executable).refused(said)


def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, "-m", "mentat_hf", "prompts", "--source", "sample", "--config", "nat_audit"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        running.stdout.close()
        assert "Traceback" not in running.stderr.read()
    assert running.returncode == 141


def test_ctrl_c_that_a_library_turns_into_another_error(mentat, monkeypatch):
    def importing():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("a compiled module failed to load") from None

    monkeypatch.setattr(lm_eval_tasks, "lm_eval_path", importing)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    outcome = mentat("lm-eval-path")
    signal.signal(signal.SIGINT, before)
    assert (outcome.status, outcome.err) == (130, "Interrupted.\n")


def test_ctrl_c_in_a_command_that_resumes_says_so(mentat, monkeypatch):
    def interrupted(**_):
        raise KeyboardInterrupt

    monkeypatch.setattr("mentat_hf.functions.run", interrupted)
    outcome = mentat("run", "model")
    assert outcome.status == 130 and "run the same command to go on" in outcome.err
