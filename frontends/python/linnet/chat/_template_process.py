"""Renders chat templates in the dialect of `transformers`. It is a script, and imports nothing of Linnet.

Its arguments are its limits. Each line of standard input is a request in JSON, and gets a line with the answer.
"""

import functools
import json
import resource
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

_MAX_ERROR_CHARACTERS = 300


def _lower_limit(kind: int, value: int) -> None:
    present, _ = resource.getrlimit(kind)
    value = value if present == resource.RLIM_INFINITY else min(value, present)
    resource.setrlimit(kind, (value, value))


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes HTML, which models were not trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _takes_plain_content(template: jinja2.Template, variables: dict[str, Any]) -> bool:
    """Some templates of multimodal models take a message's content only as a list of parts, and drop a string."""
    probe = "3141592653"
    return probe in template.render(variables, messages=[{"role": "user", "content": probe}])


@functools.cache
def _compile(source: str) -> jinja2.Template:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals.update(raise_exception=_raise_exception, strftime_now=lambda form: time.strftime(form))
    return environment.from_string(source)


def _render(source: str, messages: list[dict[str, Any]], variables: dict[str, Any], max_characters: int) -> str:
    template = _compile(source)
    if not _takes_plain_content(template, variables):
        messages = [each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages]
    text = template.render(variables, messages=messages)
    if len(text) > max_characters:
        raise jinja2.TemplateError(f"it wrote more than {max_characters} characters")
    return text


def main() -> None:
    cpu_seconds, memory_bytes = map(int, sys.argv[1:])
    # Some allocators reserve far more addresses at the start than they use.
    reserved = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _lower_limit(resource.RLIMIT_AS, reserved + memory_bytes)
    _lower_limit(resource.RLIMIT_CORE, 0)
    # By default the timer's signal ends a process, even within one long operation. A parent may have changed that.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    for request in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        try:
            answer = {"text": _render(**json.loads(request))}
        except MemoryError:
            answer = {"error": f"it needs more than {memory_bytes >> 20} MiB of memory"}
        except Exception as error:  # A template can raise any.
            answer = {"error": str(error)[:_MAX_ERROR_CHARACTERS] or type(error).__name__}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
