from functools import partial

import litellm
from shared import ADA, HELLO, INVENT, URL, WEATHER, Person, Secret, Weather, show, user

litellm.suppress_debug_info = True
litellm.disable_hf_tokenizer_download = True
complete = partial(litellm.completion, model="openai/demur", api_base=URL, api_key="unused")

chunks = list(complete(messages=user(HELLO), stream=True, stream_options={"include_usage": True}))
streamed = litellm.stream_chunk_builder(chunks).choices[0].message
show("stream", streamed.content)
typed = complete(messages=user(ADA), response_format=Person).choices[0].message
show("typed", Person.model_validate_json(typed.content))
unsure = complete(messages=user(INVENT), response_format=Secret).choices[0].message
assert unsure.content is None
show("abstention", unsure.refusal)

tools = [{"type": "function", "function": {"name": "get_weather", "parameters": Weather.model_json_schema()}}]
called = complete(messages=user(WEATHER), tools=tools, tool_choice="required").choices[0].message
show("call", Weather.model_validate_json(called.tool_calls[0].function.arguments))
result = {"role": "tool", "tool_call_id": called.tool_calls[0].id, "name": "get_weather", "content": "Sunny."}
history = [*user(HELLO), streamed, *user(WEATHER), called, result]
show("after the call", complete(messages=history, tools=tools, max_tokens=40).choices[0].message)
