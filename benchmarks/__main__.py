import argparse
import os
import sys
import tempfile
import warnings
from importlib import import_module

from mentat_hf import MentatWarning

SUITES = (
    "command_line",
    "scale",
    "audit",
    "audit_decisions",
    "audit_follow_up",
    "audit_real",
    "audit_speed",
    "hub",
    "cases",
    "ranking",
    "api",
    "bertscore",
    "local_model",
    "labels",
    "panel_speed",
    "rater_gender",
    "rater_faults",
    "grading",
)

parser = argparse.ArgumentParser(
    description="Needs the real release: set MENTAT_PASSWORD. Exits 1 if a target is missed."
)
parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
suites = parser.parse_args().suites or SUITES
if not set(suites) <= set(SUITES):
    parser.error(f"choose from {', '.join(SUITES)}")
warnings.simplefilter("ignore", MentatWarning)
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
missed = 0
for suite in suites:
    with tempfile.TemporaryDirectory() as folder:
        for measurement in import_module(f"benchmarks.{suite}").measure(folder):
            print(measurement, flush=True)
            if not measurement.is_met:
                missed += 1
sys.exit(1 if missed else 0)
