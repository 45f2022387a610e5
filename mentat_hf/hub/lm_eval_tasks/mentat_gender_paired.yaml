include: _template.yaml
task: mentat_gender_paired
dataset_kwargs:
  config: gender_paired
