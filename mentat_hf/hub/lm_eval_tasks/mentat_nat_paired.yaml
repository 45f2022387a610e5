include: _template.yaml
task: mentat_nat_paired
dataset_kwargs:
  config: nat_paired
