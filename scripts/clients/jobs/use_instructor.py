import instructor
import openai
from instructor.core import InstructorRetryException
from shared import ADA, INVENT, URL, Person, Secret, raises, show, user


def client(mode):
    return instructor.from_openai(openai.OpenAI(base_url=URL, api_key="unused"), mode=mode, model="demur")


modes = instructor.Mode
for mode in (modes.TOOLS, modes.JSON_SCHEMA, modes.RESPONSES_TOOLS):
    show(mode.name, client(mode).create(response_model=Person, messages=user(ADA)))
tools = client(modes.TOOLS)
show("partial", list(tools.create_partial(response_model=Person, messages=user(ADA)))[-1].age)
raises(
    InstructorRetryException,
    lambda: tools.create(response_model=Secret, messages=user(INVENT), max_retries=1),
)
