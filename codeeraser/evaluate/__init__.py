"""The measures of the CodeEraser paper and of Premptis's thesis, each callable by itself.

humaneval.run_humaneval, .summarize    HumanEval, on any slice of `load_problems()`
"""
