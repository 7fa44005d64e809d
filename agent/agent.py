"""The library's front door."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self, TypeVar, overload

from demur.backends import ModelOptions
from demur.core.backend import Backend, ModelInfo
from demur.core.checks import Checks
from demur.core.defaults import SCORE_SIGNALS
from demur.core.events import Progress, Result, Scores
from demur.core.policy import Policy
from demur.core.scorer import Signal
from demur.errors import DemurError, InputError
from demur.planning.plan import Plan
from demur.planning.settings import Effort
from demur.risk.calibration import Given
from demur.runtime.calls import Call
from demur.runtime.opening import open_runtime, take_model_options
from demur.scorers.registry import as_signals, find_scorers
from demur.search.given_reasoning import as_reply
from demur.tasks.conversation import Question, as_messages
from demur.tasks.loading import load_task
from demur.tasks.task import Task
from demur.utils.validation import checking

T = TypeVar("T")
TaskLike = Task | str | os.PathLike[str]


class Agent:
    """A model, a task and a policy. Safe to share between threads and event loops.

    Problems that are in hand together share batches. A failure raises a `DemurError`; an abstention is a
    result. A setting left as None comes from the calibration, if there is one, and is otherwise the default.

    Args:
        model: A hub name, a folder or a server's URL. Default: `HuggingFaceTB/SmolLM3-3B`.
        task: A `Task`, a TOML file, or `general` (the default), `math` or `choice`.
        policy: A name such as `majority:n=4`, `file.py:Name`, or an object. Default: `self-correct`.
        scorers: Signals to compute beyond the policy's own: names, `file.py:Name`, or scorers as objects.
        calibration: A file from `calibrate`, a shipped name, or `none` to steer by the unfitted rule.
        min_confidence: Abstain below this confidence, from 0 to 1. It needs a calibration.
        effort: `low`, `medium` (the default) or `high`: about 1, 8 or 24 traces' tokens at most.
        max_tokens: The cap on all tokens generated for one problem. Default: 65,536.
        max_branch_tokens: The cap on one branch, thinking aside. Default: 1,024.
        seed: Fixes the sampled branches.
        temperature: For sampled branches. Default: 0.7.
        top_p: For sampled branches. Default: 1.
        thinking: Whether the model thinks first. Default: no, if its chat template can switch thinking off.
        thinking_budget: The thinking tokens after which the thought is closed. Default: 2,048.
        early_exit: With `thinking`, leave a thought once its answer is steady.
        escalate_to: A stronger model, by name or URL, which is asked when attempts disagree. `URL#NAME` names
            one of a server's models. Its key is read from `DEMUR_ESCALATE_API_KEY`.
        log_dir: A folder for the trajectory log. Default: no log.
        log_text: False logs the numbers, and nothing that was asked or written.
        device: `cpu`, `cuda` or `mps`. Default: the best there is.
        dtype: `int8`, `unquantised`, `float32`, `bfloat16` or `float16`. Default: what is fast.
        revision: A branch, tag or commit on the hub.
        cache_bytes: The cap on the key-value cache.
        trust_remote_code: Allow a model that runs code of its own.
        backend: `local`, `vllm`, a kind of server, or a backend object. Default: by the model.
        served_model: The model's name at a server that has several.
        scoring_model: A local copy of the model, for signals that the backend cannot give.
        backend_options: Passed to the backend.
        preload: Finish loading now, and not during the first answer.

    Raises:
        InputError: A setting cannot be used, or does not match the calibration.
        ModelError: The model could not be fetched or loaded.

    Example:
        >>> with Agent(task="math") as agent:
        ...     agent.solve("What is 17 * 3?").answer
        '51'
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        task: Task | str | os.PathLike[str] | None = None,
        policy: Policy | str | None = None,
        scorers: Iterable[Signal] | None = None,
        calibration: Given | None = None,
        min_confidence: float | None = None,
        effort: Effort | None = None,
        max_tokens: int | None = None,
        max_branch_tokens: int | None = None,
        seed: int = 0,
        temperature: float | None = None,
        top_p: float | None = None,
        thinking: bool | None = None,
        thinking_budget: int | None = None,
        early_exit: bool | None = None,
        escalate_to: str | os.PathLike[str] | None = None,
        log_dir: str | os.PathLike[str] | None = None,
        log_text: bool = True,
        device: str | None = None,
        dtype: Any = None,
        revision: str | None = None,
        cache_bytes: int | None = None,
        trust_remote_code: bool = False,
        backend: str | Backend = "auto",
        served_model: str | None = None,
        scoring_model: str | os.PathLike[str] | None = None,
        backend_options: Mapping[str, Any] | None = None,
        preload: bool = False,
    ) -> None:
        self._runtime, self._planner = open_runtime(
            model,
            task=task,
            policy=policy,
            scorers=scorers,
            calibration=calibration,
            min_confidence=min_confidence,
            effort=effort,
            max_tokens=max_tokens,
            max_branch_tokens=max_branch_tokens,
            seed=seed,
            temperature=temperature,
            top_p=top_p,
            thinking=thinking,
            thinking_budget=thinking_budget,
            early_exit=early_exit,
            escalate_to=escalate_to,
            log_dir=log_dir,
            log_text=log_text,
            device=device or None,
            dtype=dtype,
            revision=revision,
            cache_bytes=cache_bytes,
            trust_remote_code=trust_remote_code,
            backend=backend,
            served_model=served_model,
            scoring_model=None if scoring_model is None else os.fspath(scoring_model),
            backend_options=dict(backend_options or {}),
            preload=preload,
        )

    @classmethod
    def from_transformers(cls, model: Any, tokenizer: Any, **settings: Any) -> Self:
        """Use a model that the application holds. Its weights are shared, and it is left as it was found.

        Args:
            model: A causal language model of transformers. Do not train it while the agent is open.
            tokenizer: Its tokenizer.
            **settings: Those of `Agent`.

        Returns:
            An agent on that model.

        Example:
            >>> agent = Agent.from_transformers(model, tokenizer, task="math")
        """
        from demur.backends.local import borrow

        with checking("Bad setting"):
            options = ModelOptions(**take_model_options(settings))
        return cls(backend=borrow(model, tokenizer, options), **settings)

    @property
    def info(self) -> ModelInfo:
        """The model, its revision, and how it is being run."""
        return self._runtime.info

    def solve(
        self,
        question: Question,
        *,
        timeout: float | None = None,
        effort: Effort | None = None,
        output: Any = None,
        checks: Checks | None = None,
        task: TaskLike | None = None,
        max_tokens: int | None = None,
        min_confidence: float | None = None,
    ) -> Result:
        """Answer a question, or the last message of a conversation, or abstain.

        Args:
            question: Text, or `{"role", "content"}` messages that end with the user's.
            timeout: Seconds allowed, after which a `DeadlineError` is raised.
            effort: In place of the agent's own, for this call.
            output: The type of `result.value`: a pydantic model, any type that pydantic can adapt, or a JSON
                Schema as a dict.
            checks: Functions or `Check`s that the answer must pass, besides the task's.
            task: In place of the agent's own, for this call.
            max_tokens: In place of the agent's own, for this call.
            min_confidence: In place of the agent's own, for this call.

        Returns:
            The answer or abstention.

        Example:
            >>> result = agent.solve("What is 17 * 3?", output=int, timeout=60)
            >>> result.status, result.value
            ('answered', 51)
        """
        plan = self._plan(effort, output, checks, task, max_tokens, min_confidence)
        call = self._runtime.prepare(plan, as_messages(question), timeout)
        with self._runtime.running(call):
            return call.result()

    @overload
    def solve_many(
        self, questions: Iterable[Question], *, return_exceptions: Literal[False] = False, **options: Any
    ) -> list[Result]: ...

    @overload
    def solve_many(
        self, questions: Iterable[Question], *, return_exceptions: bool, **options: Any
    ) -> list[Result | DemurError]: ...

    def solve_many(  # type: ignore[misc]
        self,
        questions: Iterable[Question],
        *,
        timeout: float | None = None,
        effort: Effort | None = None,
        output: Any = None,
        checks: Checks | None = None,
        task: TaskLike | None = None,
        max_tokens: int | None = None,
        min_confidence: float | None = None,
        return_exceptions: bool = False,
    ) -> list[Result] | list[Result | DemurError]:
        """Solve several problems in shared batches.

        Args:
            questions: Each as for `solve`.
            timeout: Seconds allowed from the call's start, after which a `DeadlineError` is raised.
            effort: As for `solve`.
            output: As for `solve`.
            checks: As for `solve`.
            task: As for `solve`.
            max_tokens: As for `solve`, for each problem.
            min_confidence: As for `solve`.
            return_exceptions: Put a problem's `DemurError` in its place in the list, and go on with the rest.
                Otherwise the first failure is raised, and stops them.

        Returns:
            A result for each question, in their order.

        Example:
            >>> [result.answer for result in agent.solve_many(["What is 2 + 2?", "What is 3 * 3?"])]
            ['4', '9']
        """
        if isinstance(questions, str):
            raise InputError("solve_many takes a list of questions. For one, call solve.")
        plan = self._plan(effort, output, checks, task, max_tokens, min_confidence)
        caught = (DemurError,) if return_exceptions else ()
        asked = [_or_error(caught, partial(as_messages, question)) for question in questions]
        calls = [
            each if isinstance(each, DemurError) else self._runtime.prepare(plan, each, timeout)
            for each in asked
        ]
        with self._runtime.running(*(call for call in calls if isinstance(call, Call))):
            return [_or_error(caught, call.result) if isinstance(call, Call) else call for call in calls]

    async def asolve(
        self,
        question: Question,
        *,
        timeout: float | None = None,
        effort: Effort | None = None,
        output: Any = None,
        checks: Checks | None = None,
        task: TaskLike | None = None,
        max_tokens: int | None = None,
        min_confidence: float | None = None,
    ) -> Result:
        """`solve` without blocking the event loop, on which async checks run. Cancelling stops the work.

        Args:
            question: Text, or `{"role", "content"}` messages that end with the user's.
            timeout: Seconds allowed, after which a `DeadlineError` is raised.
            effort: As for `solve`.
            output: As for `solve`.
            checks: As for `solve`.
            task: As for `solve`.
            max_tokens: As for `solve`.
            min_confidence: As for `solve`.

        Returns:
            The answer or abstention.

        Example:
            >>> result = await agent.asolve("What is 17 * 3?")
        """
        plan = self._plan(effort, output, checks, task, max_tokens, min_confidence)
        call = self._runtime.prepare(plan, as_messages(question), timeout, loop=asyncio.get_running_loop())
        self._runtime.submit(call)
        ended = asyncio.wrap_future(call.run.future)
        ended.add_done_callback(asyncio.Future.exception)  # seen, even if this task is cancelled first
        try:
            await asyncio.wait([ended])
        finally:
            call.run.cancel()
        return call.result()

    def stream(
        self,
        question: Question,
        *,
        timeout: float | None = None,
        effort: Effort | None = None,
        output: Any = None,
        checks: Checks | None = None,
        task: TaskLike | None = None,
        max_tokens: int | None = None,
        min_confidence: float | None = None,
    ) -> Generator[Progress | Result, None, None]:
        """`solve`, with its progress. Closing the generator stops the work.

        Args:
            question: Text, or `{"role", "content"}` messages that end with the user's.
            timeout: Seconds allowed, after which a `DeadlineError` is raised.
            effort: As for `solve`.
            output: As for `solve`. Each `Draft` then has the value so far.
            checks: As for `solve`.
            task: As for `solve`.
            max_tokens: As for `solve`.
            min_confidence: As for `solve`.

        Yields:
            Each `Draft`, `Step` and `Decision` as it happens, then the `Result`.

        Example:
            >>> for event in agent.stream("What is 17 * 3?"):
            ...     if isinstance(event, Step):
            ...         print(event.risk, event.text)
        """
        plan = self._plan(effort, output, checks, task, max_tokens, min_confidence)
        return self._runtime.stream(plan, as_messages(question), timeout)

    def score(
        self,
        question: Question,
        response: str | Sequence[str] | None = None,
        *,
        steps: Sequence[str] | None = None,
        signals: Iterable[Signal] | None = None,
        answer: str | None = None,
        windowed: bool = False,
        timeout: float | None = None,
    ) -> Scores:
        """Signals for reasoning that already exists. The model reads it as its own reply.

        Args:
            question: Text, or `{"role", "content"}` messages that end with the user's.
            response: The reasoning, to be split into steps.
            steps: In place of `response`, the reasoning already split.
            signals: Names or scorers. Default: `adversarial`, `arithmetic`, `entropy`, `nll` and `tcb`.
            answer: The one that the reasoning reaches, if the task could not find it.
            windowed: Perturb a step at a time, as while decoding.
            timeout: Seconds allowed.

        Returns:
            The steps with their signals, and which is the most doubtful.

        Example:
            >>> agent.score("What is 6 * 7, plus 1?", steps=["6 * 7 = 43", "43 + 1 = 44"]).most_doubtful
            0
        """
        scorers = find_scorers(as_signals(signals or SCORE_SIGNALS))
        return self._runtime.score(
            self._planner.default,
            scorers,
            as_messages(question),
            as_reply(response, steps),
            answer=answer,
            windowed=windowed,
            timeout=timeout,
        )

    def close(self) -> None:
        """Stop whatever is running, and free the model. Closing twice does no harm."""
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _plan(
        self,
        effort: Effort | None,
        output: Any,
        checks: Checks | None,
        task: TaskLike | None,
        cap: int | None,
        min_confidence: float | None,
    ) -> Plan:
        asked = None if task is None else load_task(task)
        if output is not None or checks is not None:
            asked = (asked or self._planner.default.task).asking(output, checks)
        plan = self._planner.plan(effort, asked, **({} if cap is None else {"max_tokens": cap}))
        return plan if min_confidence is None else plan.at_least(min_confidence)


def _or_error(caught: tuple[type[DemurError], ...], compute: Callable[[], T]) -> T | DemurError:
    try:
        return compute()
    except caught as error:
        return error
