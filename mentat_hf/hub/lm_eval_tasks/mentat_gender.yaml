include: _template.yaml
task: mentat_gender
dataset_kwargs:
  config: gender
