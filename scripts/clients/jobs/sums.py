"""A task for Inspect."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import includes


@task
def sums():
    samples = [Sample("What is 2 + 2?", target="4"), Sample("What is 3 + 4?", target="7")]
    return Task(samples, scorer=includes(), config=GenerateConfig(max_tokens=40, temperature=0))
