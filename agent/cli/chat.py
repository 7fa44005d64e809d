"""`demur chat`"""

from dataclasses import replace
from typing import Annotated

from typer import Option

from demur.cli.flags import AgentFlags, DecodingFlags, ModelFlags, data_folder, with_flags


@with_flags
def chat(
    flags: AgentFlags,
    model: ModelFlags,
    decoding: DecodingFlags,
    resume: Annotated[bool, Option("--continue", "-c", help="Go on with the last conversation.")] = False,
) -> None:
    """Hold a conversation. /help lists its commands."""
    from demur.cli.dialogue import Dialogue
    from demur.cli.line_editor import lines
    from demur.cli.saved_chat import Conversation, load_conversation

    saved = data_folder() / "last-chat.json"
    conversation = load_conversation(saved) if resume else Conversation()
    if flags.system is not None:
        conversation.system = flags.system
    private = flags.no_log or flags.no_log_text
    with replace(flags, system=conversation.system).open(model, decoding) as (runtime, planner):
        dialogue = Dialogue(runtime, planner, flags.timeout, conversation, None if private else saved)
        dialogue.hold(lines(None if private else data_folder() / "chat-history"))
