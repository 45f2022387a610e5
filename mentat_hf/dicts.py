# MOVED
from mentat_hf.schema import Json as BankCheckDict  # noqa: F401
from mentat_hf.schema import Json as ComparisonDict  # noqa: F401
from mentat_hf.schema import Json as DryRunDict  # noqa: F401
from mentat_hf.schema import Json as MetricDict  # noqa: F401
from mentat_hf.schema import Json as RankingDict  # noqa: F401
from mentat_hf.schema import Json as ResultDict  # noqa: F401
