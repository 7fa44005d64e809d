"""The rollouts of one model's runs as one small file, and back.

    python benchmarks/recordings.py pack RUN_FOLDER... FILE.xz [--signal NAME]...
    python benchmarks/recordings.py unpack FILE.xz... RUN_FOLDER [--dtype float32]

The file holds what the model wrote and six signals, to four figures, under hashes of the requests. It holds
no question. A replay of it therefore needs the problems and `--model`, whose tokenizer lays out the prompts;
the model generates only what the recording lacks. `--dtype` lets it do so in another floating-point type, on
a CPU where the recording's is slow. Where two folders or files hold one request, the first is used.
"""

import argparse
import json
import lzma
from collections.abc import Collection
from pathlib import Path

SIGNALS = {"entropy", "committal", "self-certainty", "top-entropy", "top-confidence", "logit-margin"}
"""The token signals that the shipped step risk and the baselines read."""


def pack(folders: list[Path], file: Path, signals: Collection[str]) -> None:
    rollouts: dict[str, dict] = {}
    for path in (path for folder in folders for path in sorted((folder / "rollouts").glob("*.jsonl"))):
        lines = filter(None, path.read_text().splitlines())
        entries = dict(
            json.loads(line, parse_float=lambda text: float(f"{float(text):.4g}")) for line in lines
        )
        kept = {key: value for key, value in entries.items() if "ids" not in value}
        for value in (value for value in kept.values() if "signals" in value):
            value["signals"] = {name: series for name, series in value["signals"].items() if name in signals}
        rollouts[path.stem] = kept | rollouts.get(path.stem, {})
    manifest = json.loads((folders[0] / "run.json").read_text())
    manifest["data"] = Path(manifest["data"]).name
    packed = json.dumps({"manifest": manifest, "rollouts": rollouts}, separators=(",", ":"))
    file.write_bytes(lzma.compress(packed.encode(), preset=9))


def unpack(files: list[Path], folder: Path, dtype: str | None) -> None:
    (folder / "rollouts").mkdir(parents=True)
    for file in reversed(files):
        packed = json.loads(lzma.decompress(file.read_bytes()))
        manifest = packed["manifest"]
        manifest["dtype"] = manifest["backend"]["dtype"] = dtype or manifest["dtype"]
        (folder / "run.json").write_text(json.dumps(manifest))
        for name, entries in packed["rollouts"].items():
            with (folder / "rollouts" / f"{name}.jsonl").open("a") as out:
                out.writelines(f"{json.dumps(entry)}\n" for entry in entries.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["pack", "unpack"])
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("target", type=Path)
    parser.add_argument("--dtype", choices=["float32", "bfloat16"])
    parser.add_argument("--signal", action="append", help="Pack these in place of the six.")
    args = parser.parse_args()
    if args.job == "pack":
        pack(args.sources, args.target, args.signal or SIGNALS)
    else:
        unpack(args.sources, args.target, args.dtype)
