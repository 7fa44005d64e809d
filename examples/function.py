"""Have a function written that passes tests. The model's code runs only in a sandbox.

python examples/function.py [MODEL]
"""

import sys

from demur import Agent, Task, checks

TESTS = """
assert common([3, 1, 2, 3], [3, 4, 1]) == (1, 3)
assert common([1], [2]) == ()
"""

coding = Task("Write the Python function. Reply with one code block, and no tests or explanation.")

with Agent(*sys.argv[1:2], task=coding) as agent:
    question = f"Write common(a, b), which gives the items that are in both lists, in order.{TESTS}"
    result = agent.solve(question, checks=[checks.python(TESTS)], max_tokens=1000)

for decision in result.trajectory.decisions:
    if decision.action == "backtrack":
        print("Went back:", decision.reason)
print(result.text)
