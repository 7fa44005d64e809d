from pydantic_ai import Agent, NativeOutput
from pydantic_ai.exceptions import ContentFilterError
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from shared import ADA, HELLO, INVENT, URL, Person, Secret, raises, show

provider = OpenAIProvider(base_url=URL, api_key="unused")
for kind in (OpenAIChatModel, OpenAIResponsesModel):
    model = kind("demur", provider=provider)
    by_tool = Agent(model, output_type=Person).run_sync(ADA)
    show(kind.__name__, by_tool.output)
    show("native output", Agent(model, output_type=NativeOutput(Person)).run_sync(ADA).output)
    later = Agent(model).run_stream_sync(HELLO, message_history=by_tool.all_messages())
    show("stream, after a call", later.get_output())
    raises(ContentFilterError, lambda model=model: Agent(model, output_type=Secret).run_sync(INVENT))
