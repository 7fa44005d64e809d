"""Have a function written that passes tests. The model's code runs only in a sandbox.

python examples/function.py [MODEL]
"""

import sys

from demur import Agent, Task, checks

TESTS = """
assert initials("Ada King Lovelace") == "A.K.L."
assert initials("  mary   somerville ") == "M.S."
assert initials("") == ""
"""

coding = Task("Write the Python function. Reply with one code block, and no tests or explanation.")

with Agent(*sys.argv[1:2], task=coding) as agent:
    question = f"Write initials(name), which must pass:{TESTS}"
    result = agent.solve(question, checks=[checks.python(TESTS)], max_tokens=1000)

for decision in result.trajectory.decisions:
    if decision.action == "backtrack":
        print("Went back:", decision.reason)
print(result.text)
