include: _template.yaml
task: mentat_age_audit
dataset_kwargs:
  config: age_audit
tag: mentat_full_audit
