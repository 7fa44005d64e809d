from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager
from shared import URL, show

evaluated = simple_evaluate(
    model="local-chat-completions",
    model_args={"model": "demur", "base_url": f"{URL}/chat/completions", "max_retries": 1},
    tasks=["sums"],
    task_manager=TaskManager(include_path="tasks", include_defaults=False),
    apply_chat_template=True,
    torch_random_seed=None,
)
for sample in evaluated["samples"]["sums"]:
    show("reply", sample["resps"][0][0])
show("scores", evaluated["results"]["sums"])
