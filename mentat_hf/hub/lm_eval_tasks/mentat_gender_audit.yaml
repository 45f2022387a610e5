include: _template.yaml
task: mentat_gender_audit
dataset_kwargs:
  config: gender_audit
tag: mentat_full_audit
