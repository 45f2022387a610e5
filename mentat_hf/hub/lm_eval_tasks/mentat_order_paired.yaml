include: _template.yaml
task: mentat_order_paired
dataset_kwargs:
  config: order_paired
