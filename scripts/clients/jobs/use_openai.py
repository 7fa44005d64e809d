import openai
from shared import ADA, HELLO, INVENT, URL, WEATHER, Person, Secret, Weather, show, user

client = openai.OpenAI(base_url=URL, api_key="unused", max_retries=0)
chat = client.chat.completions
show("model", client.models.retrieve(client.models.list().data[0].id).id)

two = chat.create(model="demur", messages=user(HELLO), n=2, temperature=0, top_p=0, store=True, stop="!")
assert [("!" in choice.message.content) for choice in two.choices] == [False, False]
show("stop", two.choices[1].message.content)
cut = chat.create(model="demur", messages=user("Tell a story."), max_completion_tokens=5).choices[0]
assert cut.finish_reason == "length"
show("length", cut.message.content)
show("parse", chat.parse(model="demur", messages=user(ADA), response_format=Person).choices[0].message.parsed)
unsure = chat.parse(model="demur", messages=user(INVENT), response_format=Secret).choices[0].message
assert unsure.parsed is None
show("abstention", unsure.refusal)

tools = [openai.pydantic_function_tool(Weather)]
with chat.stream(model="demur", messages=user(WEATHER), tools=tools, tool_choice="required") as stream:
    message = stream.get_final_completion().choices[0].message
show("call", message.tool_calls[0].function.parsed_arguments)
result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Sunny, 18 degrees."}
after = chat.create(model="demur", messages=[*user(WEATHER), message, result], tools=tools, max_tokens=40)
show("after the call", after.choices[0].message)

show("responses.parse", client.responses.parse(model="demur", input=ADA, text_format=Person).output_parsed)
with client.responses.stream(model="demur", input=HELLO, reasoning={"summary": "auto"}) as stream:
    show("responses.stream", stream.get_final_response().output_text)
with client.responses.stream(model="demur", input=WEATHER, tools=tools, tool_choice="required") as stream:
    (call,) = stream.get_final_response().output
show("responses call", call.parsed_arguments)
result = {"type": "function_call_output", "call_id": call.call_id, "output": "Sunny, 18 degrees."}
after = client.responses.create(model="demur", input=[*user(WEATHER), call, result], max_output_tokens=20)
show("after the call", after.output_text)
