"""Fine-tunes a text classifier: is a docstring of Python's about numbers, files or networks?"""

from __future__ import annotations

import importlib
import inspect
import random
from typing import Any

import transformers
import tune.transformers

TOPICS = [
    "math cmath statistics random",
    "shutil pathlib tarfile zipfile",
    "ftplib imaplib smtplib",
]


def load_rows(tokenizer: Any) -> tuple[list[Any], list[Any]]:
    labels: dict[str, int] = {}
    for label, modules in enumerate(TOPICS):
        for module in map(importlib.import_module, modules.split()):
            for owner in (module, *filter(inspect.isclass, vars(module).values())):
                functions = filter(inspect.isroutine, vars(owner).values())
                labels |= {each.__doc__: label for each in functions if each.__doc__}
    rows = [
        {**tokenizer(text, truncation=True, max_length=24), "label": label}
        for text, label in sorted(labels.items())
    ]
    random.Random(0).shuffle(rows)
    return rows[100:], rows[:100]


def train(trial: tune.Trial) -> None:
    config = trial.config
    tokenizer = transformers.AutoTokenizer.from_pretrained(config["model"])
    training, validation = load_rows(tokenizer)
    trainer = transformers.Trainer(
        transformers.AutoModelForSequenceClassification.from_pretrained(
            config["model"], num_labels=len(TOPICS)
        ),
        transformers.TrainingArguments(
            learning_rate=config["learning_rate"],
            weight_decay=config["weight_decay"],
            per_device_train_batch_size=config["batch_size"],
            num_train_epochs=3,
            eval_strategy="epoch",
            save_strategy="no",
        ),
        train_dataset=training,
        eval_dataset=validation,
        processing_class=tokenizer,
    )
    tune.transformers.train(trial, trainer)
