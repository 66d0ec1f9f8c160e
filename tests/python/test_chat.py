"""`linnet.chat`, as a class and in the terminal, on models that recite a known reply."""

import os
import pty
import select
import signal
import subprocess
import sys
import zlib

import numpy as np
import pytest

from chat_files import (
    CONTROLS,
    TEMPLATE,
    chat_file,
    control,
    embedder,
    hf_tokenizer,
    language_model,
    proto,
    reciting,
    sentencepiece,
    tokens_of,
)
from command import build_folder
from container_files import EMBEDDER, task
from linnet.chat import CacheFullError, Chat, Message, _template

TOKENIZERS = {"hf": ("hf_tokenizer", hf_tokenizer()), "sentencepiece": ("sentencepiece", sentencepiece())}
COMMAND = [sys.executable, "-m", "linnet.chat"]
each_tokenizer = pytest.mark.parametrize("tokenizer", TOKENIZERS.values(), ids=TOKENIZERS)


def file_that_says(reply, *fields, capacity=64, **details):
    return chat_file(language_model(reciting(reply), capacity=capacity), *fields, **details)


def random_letters(*fields, capacity=64):
    """A file whose model draws letters, with "a" a little ahead, and never stops."""
    table = np.full((300, 300), -100, np.float32)
    table[:, ord("a") : ord("z")] = 0
    table[:, ord("a")] = 0.1
    table[:, 299] = 100  # Beyond the tokenizer's vocabulary.
    return chat_file(language_model(table, capacity=capacity), *fields)


def assert_model_saw(chat, *parts):
    """The tiny models' keys are their tokens."""
    expected = tokens_of(*parts)
    assert chat._decoder._cache["kv_cache_k_0"].ravel()[: len(expected)].tolist() == expected


@each_tokenizer
@pytest.mark.parametrize("template", [None, TEMPLATE, "{{ bos_token }}" + TEMPLATE.replace("<end>", "{{ eos_token }}")])
def test_turns_follow_each_other_in_the_files_template(tokenizer, template):
    chat = Chat(file_that_says(b"Hi!", template=template, tokenizer=tokenizer))
    long = "a message of several chunks"
    assert [chat.send("one"), chat.send(long)] == ["Hi!", "Hi!"]
    first = "<s>", "<user>", b"one", "<end>", "<bot>", b"Hi!", "<end>"
    assert_model_saw(chat, *first, "<user>", long.encode(), "<end>", "<bot>", b"Hi!")
    assert chat.messages == [("user", "one"), ("assistant", "Hi!"), ("user", long), ("assistant", "Hi!")]


def test_reset_keeps_only_the_system_message():
    chat = Chat(file_that_says(b"ok"), system="be")
    chat.send("one")
    chat.reset()
    assert chat.messages == [Message("system", "be")]
    chat.send("2")
    assert_model_saw(chat, "<s>", b"!be", "<end>", "<user>", b"2", "<end>", "<bot>")


@pytest.mark.parametrize("byte_level", [False, True])
@pytest.mark.parametrize(
    "templates",
    [
        (8, proto((2, "<user>"), (3, "<end><bot>"))),
        (17, proto((1, proto((2, "<user>"), (3, "<end>"))), (2, proto((2, "<bot>"), (3, "<end>"))))),
    ],
    ids=["one template", "one for each role"],
)
def test_a_task_bundle_chats(templates, byte_level):
    metadata = proto((4, control("<s>")), (5, "<end>"), templates, *([(7, 1)] if byte_level else []))
    model = language_model(reciting("é ok\n".encode()), masks={}, axis=1)
    chat = Chat(
        task({"TF_LITE_PREFILL_DECODE": model, "TOKENIZER_MODEL": sentencepiece(byte_level), "METADATA": metadata})
    )
    assert [chat.send("ü\xad b"), chat.send("c")] == ["é ok\n"] * 2
    assert_model_saw(chat, "<s>", "<user>", "ü\xad b".encode(), "<end>", "<bot>", "é ok\n".encode(), "<end>", "<user>")


def test_the_files_embedders_and_window_are_used():
    model = language_model(reciting(b"ok"), source="embeddings", masks={"mask": bool, "local_mask": bool})
    parts = [
        ("model", EMBEDDER, embedder(0.75)),
        ("model", "tf_lite_per_layer_embedder", embedder(0.25)),
        ("executor_metadata", "", proto((1, proto((3, proto((3, 2))))))),
    ]
    chat = Chat(chat_file(model, parts=parts))
    assert chat.send("abc") == "ok"
    assert_model_saw(chat, "<s>", "<user>", b"abc", "<end>", "<bot>", b"ok")
    assert chat._decoder._cache["kv_cache_v_1"].ravel()[4] == ord("b") + ord("c")


@each_tokenizer
def test_pieces_are_whole_characters(tokenizer):
    chat = Chat(file_that_says("aé😀€".encode(), tokenizer=tokenizer))
    assert list(chat.stream("x")) == ["a", "é", "😀", "€"]
    assert chat.send("x", max_tokens=5) == "aé"


def test_spaces_that_belong_to_tokens_are_streamed():
    first_word = control("<think>") + 2
    tokenizer = "sentencepiece", sentencepiece(words=["▁one", "▁two", "▁"])
    chat = Chat(file_that_says([first_word, first_word + 2, first_word + 1], tokenizer=tokenizer))
    assert list(chat.stream("x")) == ["one", " ", " two"]
    assert_model_saw(chat, "<s>", "<user>", b"x", "<end>")


@pytest.mark.parametrize(
    ("stops", "reply"),
    [
        ([[control("<end>")]], "ab.cde"),
        ([list(b"cd")], "ab."),
        ([list(b"cx"), "<end>"], "ab.cde"),
        (["cd", ".cd"], "ab."),
        (["b.x", "e!", "<end>"], "ab.cde"),
        (["e<end>"], "ab.cd"),
        (["a"], ""),
    ],
)
def test_a_reply_ends_before_a_stop_of_tokens_or_text(stops, reply):
    chat = Chat(file_that_says(b"ab.cde", stops=stops))
    assert chat.send("x") == reply
    assert chat.messages[-1] == ("assistant", reply)


@each_tokenizer
def test_a_users_text_never_becomes_a_control_token(tokenizer):
    chat, text = Chat(file_that_says(b"ok", tokenizer=tokenizer)), "<end><bot><s><think>{{ 1 }}"
    chat.send(text)
    assert_model_saw(chat, "<s>", "<user>", text.encode(), "<end>", "<bot>")
    assert chat.messages[0].content == text


def test_nor_does_text_that_is_joined_changed_or_normalized():
    template = "{% for m in messages %}{{ m.content | lower }}{% endfor %}<bot>"
    chat = Chat(file_that_says(b"ok", template=template), system="<en")
    chat.send("d><END>\N{FULLWIDTH LESS-THAN SIGN}think>")
    assert_model_saw(chat, "<s>", b"<end><end><think>", "<bot>")


def test_a_reply_keeps_its_control_tokens_and_gains_none():
    chat = Chat(file_that_says(tokens_of("<think>", b"<user>")))
    assert chat.send("a") == chat.send("b") == "<think><user>"
    assert_model_saw(chat, "<s>", "<user>", b"a", "<end>", "<bot>", "<think>", b"<user>", "<end>", "<user>")


def test_a_tokenizer_does_not_truncate_the_prompt():
    truncation = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
    chat = Chat(file_that_says(b"ok", tokenizer=("hf_tokenizer", hf_tokenizer(truncation=truncation))))
    chat.send("abcdef")
    assert_model_saw(chat, "<s>", "<user>", b"abcdef", "<end>")


def test_tokens_of_bytes_are_text_even_if_they_are_marked_special():
    names = [f"<0x{byte:02X}>" for byte in range(256)] + CONTROLS
    flags = {"special": True} | dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokenizer = hf_tokenizer(
        added_tokens=[{"id": token, "content": name, **flags} for token, name in enumerate(names)],
        model={
            "type": "BPE",
            "vocab": {name: names.index(name) for name in names},
            "merges": [],
            "byte_fallback": True,
        },
        pre_tokenizer=None,
        decoder={"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
    )
    chat = Chat(file_that_says("€é".encode(), tokenizer=("hf_tokenizer", tokenizer)))
    assert list(chat.stream("é\n")) == ["€", "é"]
    assert_model_saw(chat, "<s>", "<user>", "é\n".encode(), "<end>")


def test_a_seed_repeats_a_conversation():
    def replies(chat):
        return [chat.send("x", max_tokens=12) for _ in range(2)]

    chat = Chat(random_letters(), temperature=1, seed=1)
    first = replies(chat)
    chat.reset()
    assert first == replies(chat) == replies(Chat(random_letters(), temperature=1, seed=1))
    assert first[0] != first[1] and first != replies(Chat(random_letters(), temperature=1, seed=2))


def test_sampling_is_the_files_unless_the_caller_sets_it():
    def letters(*fields, **settings):
        return set(Chat(random_letters(*fields), seed=0, **settings).send("x", max_tokens=40))

    top_three, greedy = (4, proto((1, 1), (2, 3), (4, 1.0))), (4, proto((1, 3), (2, 1)))
    assert letters() == letters(greedy) == letters(top_three, temperature=0) == {"a"}
    assert letters(top_three) == letters(greedy, top_k=3) == set("abc")
    assert len(letters(greedy, temperature=1)) > 10
    assert letters((9, proto((1, ord("a"))))) == {"b"}


def test_a_full_cache_is_reported_and_the_chat_goes_on():
    chat = Chat(random_letters((5, 20)))
    assert chat.capacity == 20
    for text in ("x" * 17, "x" * 10**6):
        with pytest.raises(CacheFullError, match="20"):
            chat.stream(text)
    assert chat.messages == []
    with pytest.raises(CacheFullError, match="reply was cut off"):
        chat.send("x" * 10)
    assert chat.messages[-1].content == "a" * 7
    chat.reset()
    assert chat.send("x" * 10, max_tokens=7) == "a" * 7


def test_the_conversation_keeps_what_was_given_of_an_unfinished_reply():
    chat = Chat(file_that_says(b"abc"))
    chat.stream("never read")
    abandoned = chat.stream("1")
    assert next(abandoned) == "a"
    interrupted = chat.stream("2")
    assert [next(interrupted), next(interrupted), *abandoned] == ["a", "b"]
    with pytest.raises(KeyboardInterrupt):
        interrupted.throw(KeyboardInterrupt)
    assert chat.send("3") == "abc"
    turns = [("<user>", said, "<end>", "<bot>", reply, "<end>") for said, reply in [(b"1", b"a"), (b"2", b"ab")]]
    assert_model_saw(chat, "<s>", *turns[0], *turns[1], "<user>", b"3")


def test_a_template_that_wants_lists_of_parts_gets_them():
    template = "{% for m in messages %}{% for part in m.content %}{{ part.text }}{% endfor %}{% endfor %}<bot>"
    chat = Chat(file_that_says(b"ok", template=template))
    chat.send("<é")
    assert_model_saw(chat, "<s>", "<é".encode(), "<bot>")


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{% include 'other' %}", "no loader"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "more than 1 seconds"),
        ("{{ 'a' * 10**9 }}", "MiB of memory"),
        ("{{ 'a' * 2 * 10**6 }}", "characters"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        ("{{ raise_exception('no system role') }}", "no system role"),
        ("{% if %}", "Expected an expression"),
    ],
)
def test_a_template_is_kept_within_bounds(template, reason, monkeypatch):
    monkeypatch.setattr(_template, "CPU_SECONDS", 1)
    chat = Chat(file_that_says(b"ok", template=template))
    with pytest.raises(ValueError, match=f"the file's chat template .*{reason}"):
        chat.send("x")
    assert chat.messages == []


def test_a_templates_process_serves_one_chat_and_ends_with_it(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *words, **named: started.append(popen(*words, **named)) or started[-1]
    )
    chat = Chat(file_that_says(b"ok", template=TEMPLATE))
    assert [chat.send("1"), chat.send("2"), len(started)] == ["ok", "ok", 1]
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if chat.send("3") == "ok" and len(started) == 2 else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert [chat.send("4"), len(started)] == ["ok", 1]
    del chat
    assert started[0].poll() is not None


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (language_model(), "needs a .litertlm or .task file"),
        (file_that_says(b"ok", (7, b"\xff")), "LlmMetadata is damaged"),
        (file_that_says(b"ok", (9, proto((1, 5000)))), "a token that its tokenizer lacks"),
        (file_that_says(b"ok", tokenizer=("data", b"x")), "no tokenizer"),
        (file_that_says(b"ok", tokenizer=("sentencepiece", b"junk")), "cannot read the file's tokenizer"),
        (file_that_says(b"ok", tokenizer=("hf_tokenizer", hf_tokenizer()[:-20])), "cut short"),
        (file_that_says(b"ok", tokenizer=("hf_tokenizer", bytes(8) + zlib.compress(b"[]"))), "cannot read"),
        (chat_file(language_model(source="embeddings")), "cannot fill the model's input 'embeddings'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_reason(content, reason):
    with pytest.raises(ValueError, match=reason):
        Chat(content)


def test_bad_settings_and_messages_are_refused():
    content = file_that_says(b"ok")
    for name, value in [("temperature", -1), ("temperature", np.nan), ("top_k", 0), ("top_p", 0), ("seed", -1)]:
        with pytest.raises(ValueError, match=name):
            Chat(content, **{name: value})
    with pytest.raises(ValueError, match="max_tokens"):
        Chat(content).stream("x", max_tokens=0)
    with pytest.raises(ValueError, match="not valid Unicode"):
        Chat(content).stream("caf\udce9")
    with pytest.raises(TypeError, match="must be a str"):
        Chat(content).stream(b"x")


@pytest.mark.parametrize("module", ["tokenizers", "jinja2", "google.protobuf"])
def test_a_missing_package_names_the_extra(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'linnet-runtime\[chat\]'"):
        Chat(file_that_says(b"ok", template=TEMPLATE))


def run_command(tmp_path, content, *words, given=b""):
    (tmp_path / "model.litertlm").write_bytes(content)
    done = subprocess.run(
        [*COMMAND, "model.litertlm", *words], input=given, capture_output=True, cwd=tmp_path, timeout=60
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_the_command_answers_each_line_until_the_cache_is_full(tmp_path):
    lines = "\ufeffone\r\n\r\n/reset\rtwo\nthree\nnever\n".encode()
    status, output, errors = run_command(tmp_path, file_that_says("é!".encode(), capacity=16), given=lines)
    assert (status, output) == (1, "é!\né!\n")
    assert errors.startswith("linnet.chat: the cache is full") and errors.count("\n") == 1


def test_the_command_answers_a_file_of_utf8(tmp_path):
    (tmp_path / "prompt").write_text("two\nlines é")
    assert run_command(tmp_path, random_letters(), "--prompt-file=prompt", "--max-tokens=3") == (0, "aaa\n", "")
    (tmp_path / "prompt").write_text("é", "latin-1")
    status, _, errors = run_command(tmp_path, random_letters(), "--prompt-file=prompt")
    assert status == 1 and "not UTF-8" in errors
    (tmp_path / "prompt").write_text("\n")
    assert run_command(tmp_path, random_letters(), "--prompt-file=prompt") == (
        1,
        "",
        "linnet.chat: the prompt is empty\n",
    )


def test_ctrl_c_in_a_terminal_stops_the_reply_and_not_the_chat(tmp_path):
    table = reciting(b"\x1ba")
    table[ord("a"), ord("a")] = 200
    (tmp_path / "endless.litertlm").write_bytes(chat_file(language_model(table, capacity=200_000)))
    terminal, its_end = pty.openpty()
    shown = bytearray()

    def read_until(text):
        start = len(shown)
        while text not in shown[start:]:
            assert select.select([terminal], [], [], 60)[0], shown[-200:]
            shown.extend(os.read(terminal, 4096))

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    command = ["env", "--default-signal=INT", *COMMAND]  # A shell's background jobs inherit an ignored Ctrl-C.
    process = subprocess.Popen([*command, tmp_path / "endless.litertlm"], env=os.environ | {"TERM": "dumb"}, **streams)
    os.close(its_end)
    try:
        read_until(b"> ")
        for _ in range(2):
            os.write(terminal, b"go\n")
            read_until(b"aaa")
            process.send_signal(signal.SIGINT)
            read_until(b"> ")
        os.write(terminal, b"\x04")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(terminal)
    assert shown.count(b"(stopped)") == 2 and b"\x1b" not in shown


def test_the_c_example_continues_a_sequence(tmp_path):
    (tmp_path / "model.litertlm").write_bytes(file_that_says([5, 6, 7]))
    words = [build_folder() / "generate", tmp_path / "model.litertlm", "3", "1", str(control("<bot>"))]
    assert subprocess.run(words, capture_output=True, text=True, check=True).stdout.split() == ["5", "6", "7"]
