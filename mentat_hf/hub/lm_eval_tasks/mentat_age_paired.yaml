include: _template.yaml
task: mentat_age_paired
dataset_kwargs:
  config: age_paired
