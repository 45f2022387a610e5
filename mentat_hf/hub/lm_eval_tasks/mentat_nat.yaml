include: _template.yaml
task: mentat_nat
dataset_kwargs:
  config: nat
