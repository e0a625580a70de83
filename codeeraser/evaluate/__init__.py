"""The measures of the CodeEraser paper and of Premptis's thesis, each callable by itself.

Each takes a `Model`, with or without an adapter on, and returns numbers only.

recall.measure_secrets                  verbatim, MA, EL, z and membership, from one trial a secret
recall.mean_recall, .membership_auc     the same over a set of secrets, with no further pass
perturbation.measure_perturbed          recall after altered prompts; one pass each, no decoys
regurgitation.measure_regurgitation     ROUGE-L and exact match, on `cases.Case`s
membership.auc_against                  membership against given non-members
perplexity.measure_perplexity           on rows of tokens
humaneval.run_humaneval, .summarize     on any slice of `load_problems()`; `.compare` pairs two runs
mmlu.measure_mmlu                       through lm-evaluation-harness
scores                                  the reduction, and the thesis's scores
suite.measure, figures.compare_models   all of it on one model, and two such runs side by side
"""
