custom_dataset: !function functions.dataset
output_type: multiple_choice
test_split: test
fewshot_split: train
fewshot_config:
  sampler: first_n
doc_to_text: !function functions.prompt
doc_to_choice: !function functions.spellings
doc_to_target: !function functions.target
# The default would add a second space before the letter.
target_delimiter: ""
process_results: !function functions.metrics
# With a mean of our own, lm-eval gives no standard error. Its formula takes a question's rows to be independent.
metric_list:
  - {metric: accuracy, aggregation: !function functions.mean, higher_is_better: true}
  - {metric: soft_accuracy, aggregation: !function functions.mean, higher_is_better: true}
  - {metric: accuracy_corrected, aggregation: !function functions.mean, higher_is_better: true}
  - {metric: soft_accuracy_corrected, aggregation: !function functions.mean, higher_is_better: true}
metadata:
  version: 1
