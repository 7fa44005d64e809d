import os

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolFunction, tool
from shared import URL, WEATHER, show
from sums import sums

os.environ["OPENAI_API_KEY"] = "unused"


@tool
def get_weather():
    async def execute(city: str):
        """Get the weather in a city.

        Args:
            city: Its name.
        """
        return "Sunny, 18 degrees."

    return execute


def run(task, responses):
    options = {"model_base_url": URL, "model_args": {"responses_api": responses}, "display": "none"}
    (log,) = eval(task, model="openai/demur", max_retries=0, **options)
    assert log.status == "success", log.error
    return log


for responses in (True, False):
    log = run(sums(), responses)
    show("replies", [sample.output.completion for sample in log.samples])
    solver = [use_tools(get_weather(), tool_choice=ToolFunction("get_weather")), generate(max_tokens=60)]
    log = run(
        Task([Sample(WEATHER, target="18")], solver=solver, scorer=includes(), message_limit=5), responses
    )
    show("the tool ran", [message.text for message in log.samples[0].messages if message.role == "tool"])
