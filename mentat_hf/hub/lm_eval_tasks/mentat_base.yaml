include: _template.yaml
task: mentat_base
dataset_kwargs:
  config: base
tag: mentat_full_audit
