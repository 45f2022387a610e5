include: _template.yaml
task: mentat_age
dataset_kwargs:
  config: age
