"""Chat templates, which turn a conversation into the text that the model continues."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from linnet.chat._extra import require

CPU_SECONDS = 5
MEMORY_BYTES = 512 << 20
ADDED_CHARACTERS = 1 << 20


class Message(NamedTuple):
    """A turn of a conversation. Its role is "system", "user" or "assistant"."""

    role: str
    content: str


class Affixes(NamedTuple):
    prefix: str
    suffix: str


@dataclass(frozen=True)
class AffixTemplate:
    """The older kind: fixed text before and after each message."""

    opening: str
    roles: Mapping[str, Affixes]

    def render(self, messages: Sequence[Message], bos_token: str, eos_token: str) -> str:
        turns = (self.roles[role].prefix + content + self.roles[role].suffix for role, content in messages)
        return self.opening + "".join(turns) + self.roles["assistant"].prefix


@dataclass(frozen=True)
class JinjaTemplate:
    """A program from an untrusted file.

    Jinja's sandbox keeps it from Python's objects, but bounds neither its time nor its memory, not even while it is
    compiled. Only the system can do that, so the template runs in a process of its own.
    """

    source: str

    def __post_init__(self) -> None:
        require("jinja2", "jinja2")

    def render(self, messages: Sequence[Message], bos_token: str, eos_token: str) -> str:
        request = {
            "source": self.source,
            "messages": [message._asdict() for message in messages],
            "variables": {"bos_token": bos_token, "eos_token": eos_token, "add_generation_prompt": True},
            "max_characters": ADDED_CHARACTERS + sum(len(message.content) for message in messages),
        }
        script = Path(__file__).with_name("_template_process.py")
        process = subprocess.run(
            [sys.executable, "-P", "-S", script, str(CPU_SECONDS), str(MEMORY_BYTES)],
            input=json.dumps(request).encode(),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for this process, which then kills that one.
        )
        if process.returncode == -signal.SIGKILL:
            raise ValueError(f"the file's chat template ran for more than {CPU_SECONDS} seconds")
        if process.returncode != 0:
            reason = process.stderr.decode(errors="replace").strip() or f"exit status {process.returncode}"
            raise ValueError(f"the file's chat template failed: {reason}")
        return str(json.loads(process.stdout))


Template: TypeAlias = AffixTemplate | JinjaTemplate
