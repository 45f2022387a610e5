# MOVED
from mentat_hf.ranking.paper import Group, GroupMeans, QuestionMean, group_accuracies, group_means  # noqa: F401
