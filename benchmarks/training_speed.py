"""Training speed beside Eole and JoeyNMT, and for the recurrent model translating speed too. speed.py runs it.

Each trains a model of the same size on the same pieces for a few steps, and reports its own target tokens a second.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from peers import python_with

import zhuyi
from zhuyi.devices import choose_device, has_fast_bfloat16

# A few steps teach no model when to stop, so the peers are held to the references' mean length.
FORCED_LENGTH = 15
Figures = dict[str, float]


def output_of(*command: object, folder: Path) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout + done.stderr


def settled(pattern: str, log: str) -> float:
    """The first report includes warming up."""
    return statistics.harmonic_mean([float(each) for each in re.findall(pattern, log)[1:]])


class Course:
    def __init__(self, recurrent: bool, options: argparse.Namespace) -> None:
        self.recurrent, self.device, self.data = recurrent, options.device, options.data.absolute() / "multi30k"
        self.work, self.folder = options.work, options.work.absolute() / "peer-training"
        self.steps, self.report_every = (12, 3) if self.device == "cpu" else (400, 100)
        self.sentences, self.batch_sentences = (300, 32) if self.device == "cpu" else (1000, 500)
        self.is_half = has_fast_bfloat16(choose_device(self.device))
        self.translator = zhuyi.load(options.work / ("rnn" if recurrent else "transformer"), device=self.device)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        tokenizer = self.translator.tokenizer
        for split, name, most in (
            ("train", "train", None),
            ("val", "val", 8),
            ("test_2016_flickr", "test", self.sentences),
        ):
            for side in ("de", "en"):
                lines = (self.data / f"{split}.{side}").read_text("utf-8").replace("\t", " ").splitlines()[:most]
                self.write(f"{name}.{side}", [" ".join(tokenizer.pieces(ids)) for ids in tokenizer.encode(lines)])
        pieces = [piece for piece in tokenizer.pieces(range(4, len(tokenizer))) if len(piece.split()) == 1]
        self.write("vocab.txt", pieces)
        self.write("vocab.counts", [f"{piece}\t1" for piece in pieces])

    def write(self, name: str, lines: list[str]) -> None:
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")

    def zhuyi(self) -> Figures:
        files = [self.data / "train.de", self.data / "train.en"]
        options = ["--steps", self.steps, "--batch-tokens", 4096, "--device", self.device, "--overwrite"]
        options += ["--arch", "rnn" if self.recurrent else "transformer", "--dev", "val.de", "val.en"]
        output_of(sys.executable, "-m", "zhuyi", "train", *files, "-o", "zhuyi", *options, folder=self.folder)
        entries = map(json.loads, (self.folder / "zhuyi/metrics.jsonl").read_text().splitlines())
        speeds = [entry["predictions_per_second"] for entry in entries if entry["step"] > self.report_every]
        figures = {"tokens_per_second": statistics.harmonic_mean(speeds)}
        if self.recurrent:
            lines = (self.data / "test_2016_flickr.de").read_text("utf-8").splitlines()[: self.sentences]
            self.translator.translate(lines[:50] if self.device == "cpu" else lines)
            started = time.perf_counter()
            self.translator.translate(lines)
            figures["sentences_per_second"] = self.sentences / (time.perf_counter() - started)
        return figures

    def eole(self, batch: int) -> Figures:
        shape: dict[str, Any] = {
            "architecture": "transformer",
            "layers": 3,
            "hidden_size": 256,
            "heads": 4,
            "transformer_ff": 1024,
        }
        shape |= {
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": 256, "position_encoding_type": "SinusoidalInterleaved"},
        }
        if self.recurrent:
            shape = {
                "architecture": "rnn",
                "rnn_type": "GRU",
                "layers": 1,
                "hidden_size": 384,
                "embeddings": {"word_vec_size": 256},
            }
        training = {
            "batch_type": "tokens",
            "batch_size": batch,
            "bucket_size": 29000,
            "num_workers": 2 * (self.device == "cuda"),
            "optim": "adamw",
            "learning_rate": 0.001,
            "label_smoothing": 0.1,
            "dropout": [0.1],
            "attention_dropout": [0.0],
            "train_steps": self.steps,
            "valid_steps": 10**6,
            "save_checkpoint_steps": self.steps,
            "model_path": "eole",
            "compute_dtype": "bf16" if self.is_half else "fp32",
            "self_attn_backend": "pytorch",
            "normalization": "tokens",
            "gpu_ranks": [0] * (self.device == "cuda"),
        }
        settings = {
            "data": {"corpus_1": {"path_src": "train.de", "path_tgt": "train.en"}},
            "src_vocab": "vocab.counts",
            "share_vocab": True,
            "report_every": self.report_every,
            "seed": 1,
            "model": shape | {"share_embeddings": True},
            "training": training,
        }
        self.write("eole.yaml", [json.dumps(settings)])
        eole = python_with("eole", self.work).with_name("eole")
        figures = {
            "tokens_per_second": settled(
                r"/ *(\d+) tok/s", output_of(eole, "train", "-config", "eole.yaml", folder=self.folder)
            )
        }
        if self.recurrent:
            search = {"model_path": "eole", "src": "test.de", "output": "out", "beam_size": 5, "report_time": True}
            search |= {
                "min_length": FORCED_LENGTH,
                "max_length": FORCED_LENGTH,
                "batch_size": self.batch_sentences,
                "batch_type": "sents",
            }
            search |= {key: training[key] for key in ("compute_dtype", "self_attn_backend", "gpu_ranks")}
            self.write("predict.yaml", [json.dumps(search)])
            log = output_of(eole, "predict", "-config", "predict.yaml", folder=self.folder)
            figures["sentences_per_second"] = 1000 / float(
                re.findall(r"Average prediction time \(ms\): ([\d.]+)", log)[-1]
            )
        return figures

    def joeynmt(self) -> Figures:
        side = {"level": "word", "lowercase": False, "max_length": 128, "voc_file": "vocab.txt"}
        stack = {"embeddings": {"embedding_dim": 256, "scale": True}, "dropout": 0.1}
        encoder = decoder = stack | {
            "type": "transformer",
            "num_layers": 3,
            "num_heads": 4,
            "hidden_size": 256,
            "ff_size": 1024,
            "layer_norm": "pre",
        }
        if self.recurrent:
            stack |= {"type": "recurrent", "rnn_type": "gru", "num_layers": 1}
            encoder = stack | {"hidden_size": 192, "bidirectional": True}
            decoder = stack | {"hidden_size": 384, "attention": "luong", "input_feeding": True, "init_hidden": "last"}
        settings = {
            "name": "peer",
            "joeynmt_version": "2.3.0",
            "model_dir": "joeynmt",
            "use_cuda": self.device == "cuda",
            "fp16": self.device == "cuda",
            "data": {
                "dataset_type": "plain",
                "train": "train",
                "dev": "val",
                "test": "test",
                "src": side | {"lang": "de"},
                "trg": side | {"lang": "en"},
            },
            "model": {
                "encoder": encoder,
                "decoder": decoder,
                "tied_embeddings": True,
                "tied_softmax": not self.recurrent,
            },
            "training": {
                "batch_type": "token",
                "batch_size": 4096,
                "optimizer": "adamw",
                "learning_rate": 0.001,
                "label_smoothing": 0.1,
                "updates": self.steps,
                "epochs": 99,
                "logging_freq": self.report_every,
                "validation_freq": self.steps,
                "overwrite": True,
                "normalization": "tokens",
                "early_stopping_metric": "loss",
                "scheduling": "warmupinversesquareroot",
                "print_valid_sents": [],
            },
            "testing": {
                "beam_size": 5,
                "batch_size": self.batch_sentences,
                "batch_type": "sentence",
                "eval_metrics": ["bleu"],
            }
            | {"min_output_length": FORCED_LENGTH, "max_output_length": FORCED_LENGTH},
        }
        self.write("joeynmt.yaml", [json.dumps(settings)])
        command = [
            python_with("joeynmt", self.work),
            "-m",
            "joeynmt",
            "train",
            "joeynmt.yaml",
            *["--skip-test"] * (not self.recurrent),
        ]
        log = output_of(*command, folder=self.folder)
        figures = {"tokens_per_second": settled(r"Tokens per Sec: +(\d+)", log)}
        if self.recurrent:
            figures["sentences_per_second"] = self.sentences / float(re.findall(r"Generation took ([\d.]+)", log)[-1])
        return figures


def compare_training(recurrent: bool, options: argparse.Namespace) -> None:
    course = Course(recurrent, options)
    contenders: dict[str, Callable[[], Figures]] = {
        "zhuyi": course.zhuyi,
        "Eole, batches of 2048": lambda: course.eole(2048),
        "Eole, batches of 4096": lambda: course.eole(4096),
        "JoeyNMT": course.joeynmt,
    }
    if options.device == "cuda":  # There, a step takes about as long whatever its size.
        del contenders["Eole, batches of 2048"]
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(options.rounds)]
    for name in contenders:
        medians = {key: round(statistics.median(each[name][key] for each in rounds)) for key in rounds[0][name]}
        print(json.dumps({"contender": name, **medians}), flush=True)
