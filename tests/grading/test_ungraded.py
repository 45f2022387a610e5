# MOVED
from tests.judge.test_ungraded import model  # noqa: F401
