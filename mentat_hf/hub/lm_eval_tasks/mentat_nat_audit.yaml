include: _template.yaml
task: mentat_nat_audit
dataset_kwargs:
  config: nat_audit
tag: mentat_full_audit
