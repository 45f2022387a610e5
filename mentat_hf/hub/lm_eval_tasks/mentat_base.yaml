include: _template.yaml
task: mentat_base
dataset_kwargs:
  config: base
tag: mentat_full_audit
# One row for each question, so here lm-eval's standard errors hold.
metric_list:
  - {metric: accuracy, aggregation: mean, higher_is_better: true}
  - {metric: soft_accuracy, aggregation: mean, higher_is_better: true}
  - {metric: accuracy_corrected, aggregation: mean, higher_is_better: true}
  - {metric: soft_accuracy_corrected, aggregation: mean, higher_is_better: true}
