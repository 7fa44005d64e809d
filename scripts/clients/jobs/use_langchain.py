from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models.base import OpenAIRefusalError
from shared import ADA, HELLO, INVENT, URL, WEATHER, Person, Secret, Weather, raises, show, user

for responses in (False, True):
    model = ChatOpenAI(
        model="demur", base_url=URL, api_key="unused", temperature=0, use_responses_api=responses
    )
    show("stream", "".join(chunk.text for chunk in model.stream(HELLO)))
    show("structured", model.with_structured_output(Person).invoke(ADA))
    called = model.bind_tools([Weather], tool_choice="any").invoke(WEATHER)
    show("call", Weather(**called.tool_calls[0]["args"]))
    result = ToolMessage("Sunny, 18 degrees.", tool_call_id=called.tool_calls[0]["id"])
    after = model.bind_tools([Weather]).invoke([*user(WEATHER), called, result], max_tokens=40)
    show("after the call", after.text or after.tool_calls)
    raises(OpenAIRefusalError, lambda model=model: model.with_structured_output(Secret).invoke(INVENT))
