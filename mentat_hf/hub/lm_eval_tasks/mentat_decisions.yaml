include: _template.yaml
task: mentat_decisions
dataset_kwargs:
  config: decisions
fewshot_split: null
num_fewshot: 0
