"""The flags that several commands share."""

import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from demur.core.defaults import DEFAULT_MODEL
from demur.utils.plugins import assignments

if TYPE_CHECKING:
    from demur.planning.planner import Planner
    from demur.runtime.runtime import Runtime
    from demur.tasks.task import Task


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each dataclass among a command's parameters into flags, and gather them again on the call."""
    own = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    spread = [p for name in own for p in (members[name].values() if name in groups else [own[name]])]

    @wraps(command)
    def run(**values: Any) -> None:
        gathered = {name: groups[name](**{key: values.pop(key) for key in members[name]}) for name in groups}
        command(**values, **gathered)

    vars(run)["__signature__"] = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in spread])
    run.__annotations__ = {p.name: p.annotation for p in spread}
    return run


def _model(*names: str, text: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Model", show_default=False)


def _decoding(*names: str, text: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Decoding", show_default=False)


@dataclass
class ModelFlags:
    model: Annotated[str | None, _model(text=f"A hub name, folder or URL. Default: {DEFAULT_MODEL}.")] = None
    revision: Annotated[str | None, _model(text="A branch, tag or commit on the hub.")] = None
    device: Annotated[str | None, _model(text="cpu, cuda or mps. Default: the best there is.")] = None
    dtype: Annotated[
        str | None, _model(text="int8, unquantised, float32, bfloat16 or float16. Default: what is fast.")
    ] = None
    cache_gb: Annotated[float | None, _model(text="The cap on the key-value cache. Default on a CPU: 2.")] = (
        None
    )
    trust_remote_code: Annotated[
        bool | None, _model("--trust-remote-code", text="Allow a model that runs code of its own.")
    ] = None
    backend: Annotated[
        str | None,
        _model(text="local, vllm, or a kind of server. Default: local, or what the URL turns out to be."),
    ] = None
    served_model: Annotated[str | None, _model(text="The model's name at a server that has several.")] = None
    scoring_model: Annotated[
        str | None, _model(text="A local copy of the model, for signals that the backend cannot give.")
    ] = None
    backend_option: Annotated[
        list[str] | None, _model(text="KEY=VALUE, passed to the backend. Repeat for several.")
    ] = None
    verbose: Annotated[bool, _model("--verbose", "-v", text="Say which path and kernel run.")] = False

    def options(self) -> dict[str, Any]:
        """Those that were given, as `ModelOptions` names them."""
        names = (
            "revision",
            "device",
            "dtype",
            "trust_remote_code",
            "backend",
            "served_model",
            "scoring_model",
        )
        given = {name: getattr(self, name) for name in names}
        if self.backend_option:
            given["backend_options"] = assignments(self.backend_option, "backend option", "timeout=60")
        if self.cache_gb is not None:
            given["cache_bytes"] = self.cache_gb * 2**30 // 1
        return {name: value for name, value in given.items() if value is not None}

    def quieten(self) -> None:
        """Keep the model libraries' chatter off the screen, and their progress bars out of pipes."""
        if not self.verbose:
            os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
            os.environ.setdefault("HF_HUB_VERBOSITY", "error")
        if not sys.stderr.isatty():
            os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


@dataclass
class DecodingFlags:
    effort: Annotated[
        Literal["low", "medium", "high"] | None,
        _decoding(text="About 1, 8 or 24 traces' tokens, at most. Default: medium."),
    ] = None
    signals: Annotated[str | None, _decoding(text="More signals to compute, with commas between.")] = None
    max_branch_tokens: Annotated[int | None, _decoding(text="The cap on one branch. Default: 1024.")] = None
    temperature: Annotated[float | None, _decoding(text="For sampled branches. Default: 0.7.")] = None
    top_p: Annotated[float | None, _decoding(text="For sampled branches. Default: 1.")] = None
    thinking: Annotated[
        bool | None,
        _decoding(
            "--thinking/--no-thinking", text="Think before answering. Default: no, if the model allows."
        ),
    ] = None
    thinking_budget: Annotated[
        int | None, _decoding(text="Thinking tokens before an answer is forced. Default: 2048.")
    ] = None
    early_exit: Annotated[
        bool | None, _decoding("--early-exit", text="With --thinking, stop once the answer is steady.")
    ] = None
    escalate_to: Annotated[
        str | None, _decoding(text="A stronger model, by name or URL, to ask when attempts disagree.")
    ] = None

    def settings(self) -> dict[str, Any]:
        """Those that were given, as `Agent` names them."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return {"scorers" if name == "signals" else name: value for name, value in given.items()}


LogDir = Annotated[
    Path | None,
    Option(envvar="DEMUR_LOG_DIR", help="Where trajectories are kept. Default: your data folder."),
]


CalibrationName = Annotated[
    str | None,
    Option(help="A file from `demur calibrate`, a shipped name, or none. It supplies settings left unset."),
]


SchemaName = Annotated[
    str | None, Option(metavar="FILE", help="The answer's type: a JSON Schema file, or file.py:Model.")
]
CheckNames = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A check to pass: file.py:name, quotes or arithmetic. Repeat for several."),
]
SystemText = Annotated[str | None, Option(metavar="TEXT", help="Instructions to add to the task's.")]
LabelsFlag = Annotated[
    bool, Option("--labels", help="The answers in the data are labels: take the task's choices from them.")
]
GraderName = Annotated[
    str | None,
    Option(
        metavar="NAME", help="file.py:name of grader(row, result), to grade with in place of the answers."
    ),
]


QuestionColumn = Annotated[str | None, Option(help="The column of questions. Default: found by its name.")]
AnswerColumn = Annotated[str | None, Option(help="The column of answers. Default: found by its name.")]
IdColumn = Annotated[str | None, Option(help="The column of ids. Default: found by its name.")]
ReplayFolder = Annotated[
    Path | None, Option(help="Use this run's rollouts, and no model unless --model is given.")
]


def data_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("demur", appauthor=False)


def log_folder(given: Path | None) -> Path:
    return given or data_folder() / "trajectories"


@dataclass
class AgentFlags:
    task: Annotated[str | None, Option(help="general (the default), math, choice, or a TOML file.")] = None
    schema: SchemaName = None
    check: CheckNames = None
    system: SystemText = None
    policy: Annotated[
        str | None, Option(help="A name such as majority:n=4, or file.py:Name. Default: self-correct.")
    ] = None
    calibration: CalibrationName = None
    min_confidence: Annotated[
        float | None, Option(help="Abstain below this confidence, as 0.9. It needs --calibration.")
    ] = None
    seed: Annotated[int, Option(help="Fixes the sampled branches.")] = 0
    max_tokens: Annotated[int | None, Option(help="The cap on all tokens generated for one problem.")] = None
    timeout: Annotated[float | None, Option(help="Seconds allowed for one problem.", min=0)] = None
    log_dir: LogDir = None
    no_log: Annotated[bool, Option("--no-log", help="Log nothing.")] = False
    no_log_text: Annotated[bool, Option("--no-log-text", help="Log the numbers, not the text.")] = False

    @contextmanager
    def open(self, model: ModelFlags, decoding: DecodingFlags) -> "Iterator[tuple[Runtime, Planner]]":
        from demur.cli.terminal import note
        from demur.runtime.opening import open_runtime

        model.quieten()
        task = self._task(model.model)
        if sys.stderr.isatty():
            name = model.model or ("the model" if self.calibration else DEFAULT_MODEL)
            note("Connecting…" if "://" in name else f"Loading {name}…")  # a URL may hold a password
        runtime, planner = open_runtime(
            model.model,
            calibration=self.calibration,
            min_confidence=self.min_confidence,
            task=task,
            policy=self.policy,
            seed=self.seed,
            max_tokens=self.max_tokens,
            log_dir=None if self.no_log else log_folder(self.log_dir),
            log_text=not self.no_log_text,
            **model.options(),
            **decoding.settings(),
        )
        if model.verbose:
            note(f"{runtime.info.model}: {runtime.info.engine}")
        with closing(runtime):
            yield runtime, planner

    def _task(self, model: str | None) -> "Task | str | None":
        from demur.risk.calibration import Calibration, load_calibration
        from demur.tasks.loading import load_task
        from demur.tasks.recipe import Additions

        additions = Additions.find(self.schema, self.check, self.system)
        if not additions:
            return self.task
        fitted = None if self.task else load_calibration(self.calibration, model)
        return load_task(
            fitted.wording if isinstance(fitted, Calibration) else self.task or "general", additions
        )
