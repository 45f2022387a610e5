"""The MENTAT metric, for loading by path or from a Space. It needs the mentat-hf package, which holds the code."""

from mentat_hf.hub import metric


class MentatMetric(metric.MentatMetric):
    pass
